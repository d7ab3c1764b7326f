# How the paper trains every classifier. With no weight decay, AdamW is Adam.
training:
  learning_rate: 1e-4
  weight_decay: 0
  batch_size: 8
  max_epochs: 100
  patience: 5
  schedule: constant
