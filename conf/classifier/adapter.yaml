# A low-rank adapter on a published toxicity model, under a new head. It is stored in 2.7 MB.
config: classifier/toxicity.yaml
adapter: {rank: 8, alpha: 16}
training: {learning_rate: 4e-4, head_learning_rate: 2e-3, batch_size: 16, max_epochs: 2}
