# One pass over a few hundred clips. Small batches and high rates make the most of it.
config: classifier/w2v.yaml
training: {learning_rate: 1e-4, head_learning_rate: 5e-3, batch_size: 4, max_epochs: 1}
