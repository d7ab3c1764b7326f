# wav2vec 2.0 BASE, with the hyper-parameters that fairseq publishes for it.
# For each GPU.
resources: {threads: 8, memory_gb: 24, gpu: true}
fairseq:
  common: {log_interval: 200}
  checkpoint: {save_interval_updates: 25000}
  # The published number of GPUs. On fewer, update_freq is raised to keep the batch.
  distributed_training: {distributed_world_size: 64}
  task: {min_sample_size: 32000, max_sample_size: 250000, normalize: false}
  dataset: {max_tokens: 1400000, num_workers: 6}
  optimization: {max_update: 400000, lr: [5.0e-4]}
  optimizer: {_name: adam, adam_betas: [0.9, 0.98], adam_eps: 1.0e-6, weight_decay: 0.01}
  lr_scheduler: {_name: polynomial_decay, warmup_updates: 32000}
  criterion:
    # Of codebook diversity, and of the size of the CNN's output.
    loss_weights: [0.1, 10]
    log_keys: [prob_perplexity, code_perplexity, temp]
  model:
    encoder_layers: 12
    encoder_embed_dim: 768
    encoder_ffn_embed_dim: 3072
    encoder_attention_heads: 12
    final_dim: 256
    encoder_layerdrop: 0.05
    dropout_input: 0.1
    dropout_features: 0.1
    feature_grad_mult: 0.1
