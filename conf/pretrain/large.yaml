# wav2vec 2.0 LARGE for Libri-Light. The schedule is that of the wav2vec 2.0 paper, section 4.2: at fairseq's
# rate of 5e-3 the codebook is apt to collapse. The other hyper-parameters are those that fairseq publishes.
config: pretrain/base.yaml
resources: {memory_gb: 32}
fairseq:
  distributed_training: {distributed_world_size: 128}
  task: {max_sample_size: 320000, normalize: true}
  dataset: {max_tokens: 1200000}
  optimization: {max_update: 600000, lr: [3.0e-4]}
  # 8 % of the updates.
  lr_scheduler: {warmup_updates: 48000}
  criterion: {loss_weights: [0.1, 0]}
  model:
    encoder_layers: 24
    encoder_embed_dim: 1024
    encoder_ffn_embed_dim: 4096
    encoder_attention_heads: 16
    final_dim: 768
    extractor_mode: layer_norm
    conv_bias: true
    layer_norm_first: true
    latent_temp: [2.0, 0.1, 0.999995]
    encoder_layerdrop: 0.0
    dropout: 0.0
    attention_dropout: 0.0
    dropout_input: 0.0
    dropout_features: 0.0
    feature_grad_mult: 1.0
