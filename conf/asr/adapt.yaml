# A few updates of a recogniser that is trained already, to adapt it to minutes of speech on a CPU.
config: asr/base_960h.yaml
resources: {threads: 2, memory_gb: 6}
fairseq:
  common: {log_interval: 2}
  # An epoch takes seconds, so the model is saved and validated once, at the end.
  checkpoint: {save_interval: 100000}
  distributed_training: {distributed_world_size: 1}
  dataset: {max_tokens: 160000, required_batch_size_multiple: 1, validate_interval: 100000, num_workers: 0}
  optimization: {max_update: 8, lr: [1.0e-5], clip_norm: 5.0}
  # wav2vec2-base-960h was published without its mask embedding, and so few updates cannot overfit.
  model: {apply_mask: false, layerdrop: 0.0}
