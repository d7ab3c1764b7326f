# One pass over a few hundred clips, which is what a first run on a CPU has time for.
config: classifier/w2v.yaml
training: {learning_rate: 1e-4, max_epochs: 1}
