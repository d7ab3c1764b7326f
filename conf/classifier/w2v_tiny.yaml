# For the encoder of pretrain/tiny.yaml.
config: classifier/w2v.yaml
training: {learning_rate: 3e-4, head_learning_rate: 3e-3, max_epochs: 6, patience: 3}
resources: {threads: 1, memory_gb: 2}
