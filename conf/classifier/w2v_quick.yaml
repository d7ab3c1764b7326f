# For a few hundred clips, which give few updates.
config: classifier/w2v.yaml
training: {learning_rate: 1e-4, max_epochs: 2}
