# BERT-base trained on Civil Comments if db.sh has it, and otherwise a published toxicity model.
config: classifier/bert.yaml
train: civil_comments
otherwise: unitary/toxic-bert
training: {max_epochs: 2}
