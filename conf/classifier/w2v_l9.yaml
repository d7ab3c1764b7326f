config: classifier/w2v.yaml
layer: 9
