# wav2vec 2.0 LARGE exactly as fairseq publishes it for Libri-Light. At this rate the codebook is apt to collapse.
config: pretrain/large.yaml
fairseq:
  dataset: {batch_size: 4}
  optimization: {max_update: 1000000, lr: [5.0e-3]}
  lr_scheduler: {warmup_updates: 32000}
