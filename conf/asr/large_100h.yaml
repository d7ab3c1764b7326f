# CTC on a LARGE encoder, with the hyper-parameters that fairseq publishes for 100 hours.
config: asr/large_960h.yaml
fairseq:
  distributed_training: {distributed_world_size: 4}
  optimization: {max_update: 80000, update_freq: [5]}
  model: {mask_channel_prob: 0.5}
