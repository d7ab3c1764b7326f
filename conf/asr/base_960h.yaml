# CTC on a BASE encoder, with the hyper-parameters that fairseq publishes for 960 hours.
# For each GPU.
resources: {threads: 8, memory_gb: 24, gpu: true}
fairseq:
  common: {log_interval: 200}
  checkpoint: {best_checkpoint_metric: wer}
  # The published number of GPUs. On fewer, update_freq is raised to keep the batch.
  distributed_training: {distributed_world_size: 8}
  dataset: {max_tokens: 3200000, num_workers: 6}
  optimization: {max_update: 320000, lr: [1.0e-4], sentence_avg: true}
  optimizer: {_name: adam, adam_betas: [0.9, 0.98], adam_eps: 1.0e-8}
  lr_scheduler: {_name: tri_stage, phase_ratio: [0.1, 0.4, 0.5], final_lr_scale: 0.05}
  criterion: {zero_infinity: true}
  model:
    apply_mask: true
    mask_prob: 0.5
    mask_channel_prob: 0.1
    mask_channel_length: 64
    layerdrop: 0.1
    activation_dropout: 0.1
    feature_grad_mult: 0.0
    freeze_finetune_updates: 0
