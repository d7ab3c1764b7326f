# wav2vec 2.0 LARGE, with the hyper-parameters that fairseq publishes for Libri-Light.
config: pretrain/base.yaml
resources: {memory_gb: 32}
fairseq:
  distributed_training: {distributed_world_size: 128}
  task: {max_sample_size: 320000, normalize: true}
  dataset: {max_tokens: 1200000, batch_size: 4}
  optimization: {max_update: 1000000, lr: [5.0e-3]}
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
