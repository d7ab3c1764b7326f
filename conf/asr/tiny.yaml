# CTC on the tiny encoder, in little over a minute on one CPU thread.
resources: {threads: 1, memory_gb: 2, gpu: false}
fairseq:
  common: {log_interval: 50}
  # An epoch takes seconds, so saving and validating go by updates alone. A toy gets few whole words
  # right, so checkpoints are compared by their errors in units.
  checkpoint: {save_interval: 100000, save_interval_updates: 100, best_checkpoint_metric: uer}
  dataset:
    max_tokens: 160000
    required_batch_size_multiple: 1
    validate_interval: 100000
    validate_interval_updates: 100
    num_workers: 0
    data_buffer_size: 0
  optimization: {max_update: 500, lr: [4.0e-3], clip_norm: 5.0}
  optimizer: {_name: adam, adam_betas: [0.9, 0.98], adam_eps: 1.0e-8}
  lr_scheduler: {_name: tri_stage, phase_ratio: [0.1, 0.4, 0.5], final_lr_scale: 0.05}
