# CTC on a BASE encoder, with the hyper-parameters that fairseq publishes for 100 hours.
config: asr/base_960h.yaml
fairseq:
  distributed_training: {distributed_world_size: 2}
  optimization: {max_update: 80000, lr: [3.0e-5], update_freq: [4]}
  model: {mask_prob: 0.65, mask_channel_prob: 0.5}
