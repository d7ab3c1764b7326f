# One linear layer on the mean of a frozen layer.
standardise: true
training: {learning_rate: 1e-3, weight_decay: 0.01, batch_size: 32, balance_classes: true, patience: 10}
