# A small network on each frame of a frozen encoder, and a soft maximum over time.
frozen: true
standardise: true
architecture: framewise
pooling: logsumexp
training:
  learning_rate: 1e-3
  weight_decay: 0.01
  batch_size: 32
  max_epochs: 10
  patience: 4
  schedule: linear
  warmup: 0.05
resources: {threads: 1, memory_gb: 6}
