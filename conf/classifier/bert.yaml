# BERT-base, with its [CLS] state into one linear layer.
model: google-bert/bert-base-uncased
distinct: true
training:
  learning_rate: 4e-5
  head_learning_rate: 1e-3
  weight_decay: 0.01
  batch_size: 32
  max_epochs: 3
  patience: 2
  schedule: linear
  warmup: 0.1
  max_gradient_norm: 1.0
