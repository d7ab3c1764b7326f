# A toy that trains in a minute on two CPU threads. It has ten layers so that it can be read at layer 9.
resources: {threads: 2, memory_gb: 2, gpu: false}
# A minute is too short to learn a CNN, so it starts as a log-mel filter bank and stays one.
filterbank: true
fairseq:
  common: {log_interval: 50}
  # An epoch takes seconds, so saving and validating go by updates alone.
  checkpoint: {save_interval: 100000, save_interval_updates: 100}
  # Two batches to an update, so that two ranks can share it.
  distributed_training: {distributed_world_size: 2}
  task: {min_sample_size: 8000, max_sample_size: 48000, normalize: true}
  dataset:
    max_tokens: 100000
    required_batch_size_multiple: 1
    validate_interval: 100000
    validate_interval_updates: 100
    num_workers: 0
    data_buffer_size: 0
  optimization: {max_update: 300, lr: [2.0e-3], clip_norm: 5.0}
  optimizer: {_name: adam, adam_betas: [0.9, 0.98], adam_eps: 1.0e-6, weight_decay: 0.01}
  lr_scheduler: {_name: polynomial_decay, warmup_updates: 30}
  criterion:
    loss_weights: [0.1, 0]
    log_keys: [prob_perplexity, code_perplexity, temp]
  model:
    # BASE's stride of 320 samples and field of 400, in fewer and narrower steps.
    conv_feature_layers: "[(120, 160, 80), (120, 4, 4), (60, 1, 1)]"
    conv_bias: true
    feature_grad_mult: 0.0
    layer_norm_first: true
    encoder_layers: 10
    encoder_embed_dim: 64
    encoder_ffn_embed_dim: 128
    encoder_attention_heads: 2
    conv_pos: 16
    conv_pos_groups: 4
    final_dim: 32
    latent_vars: 32
    latent_temp: [2.0, 0.5, 0.99]
    num_negatives: 10
    mask_length: 3
    mask_prob: 0.4
    # Dropout takes time on a CPU.
    dropout: 0.0
    attention_dropout: 0.0
