"""A faster model, criteria and Adam for fairseq's trainer. They keep fairseq's names and checkpoints."""
