# Two middle layers of a frozen Parakeet, under a head that sees half a second on either side of each frame.
config: classifier/frames.yaml
model: nvidia/parakeet-ctc-0.6b
layer: [13, 16]
options: {context: 6, dropout: 0.2}
training: {learning_rate: 5e-4, max_epochs: 6, patience: 2, balance_classes: true}
