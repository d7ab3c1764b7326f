# One linear layer on the mean of the fbank frames.
standardise: true
training: {learning_rate: 3e-3, batch_size: 32, balance_classes: true, patience: 10}
resources: {threads: 1, memory_gb: 2, gpu: false}
