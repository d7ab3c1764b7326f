config: classifier/probe.yaml
frozen: true
