# A published toxicity model under a new head, trained further on every labelled row.
config: classifier/bert.yaml
model: unitary/toxic-bert
train: labelled
distinct: false
