# CTC on a LARGE encoder, with the hyper-parameters that fairseq publishes for 960 hours.
config: asr/base_960h.yaml
fairseq:
  distributed_training: {distributed_world_size: 24}
  dataset: {max_tokens: 1280000}
  optimization: {lr: [3.0e-5]}
  model: {mask_channel_prob: 0.25, freeze_finetune_updates: 10000}
