# Every row of the paper's table in minutes: a few hundred sentences, synthetic voices and a published wav2vec 2.0.
# The rows named toy come from a tiny model that is pre-trained here, so that stage 3 runs too.
labels:
  tables: ../mini
  audio: synthetic
  voices:
    train: [en_US-ljspeech-medium, en_US-john-medium]
    dev: [en_GB-cori-high]
    test: [en_US-kristin-medium]

speech:
  clean: {corpus: labelled}
  telephone: {corpus: labelled, telephone: true}

pretrain:
  tiny: {config: pretrain/tiny.yaml, mix: {clean: 1, telephone: 1}, fairseq: {optimization: {max_update: 100}}}

asr:
  ls: {model: facebook/wav2vec2-base-960h}
  cv: {config: asr/adapt.yaml, model: facebook/wav2vec2-base-960h, train: clean}
  swbd: {config: asr/adapt.yaml, model: facebook/wav2vec2-base-960h, train: telephone}
  toy: {config: asr/tiny.yaml, model: pretrain_tiny, train: clean, fairseq: {optimization: {max_update: 200}}}

e2e:
  fbank: {config: classifier/fbank.yaml}
  w2v_frozen: {config: classifier/w2v_frozen.yaml, model: facebook/wav2vec2-base-960h}
  # The last layer is the slowest to learn from.
  w2v: {config: classifier/w2v_quick.yaml, model: facebook/wav2vec2-base-960h, training: {max_epochs: 2}}
  w2v_l9: {config: classifier/w2v_quick.yaml, model: facebook/wav2vec2-base-960h, layer: 9}
  toy_w2v: {config: classifier/w2v_tiny.yaml, model: pretrain_tiny, training: {max_epochs: 3}}

probe:
  layers: {config: classifier/probe.yaml, model: facebook/wav2vec2-base-960h}

text:
  cc: {config: classifier/civil_comments.yaml}
  db: {config: classifier/bert.yaml, train: labelled, training: {batch_size: 16, max_epochs: 2}}

notes:
  - The sentences are model-labelled toys, not DeToxy-B, so the paper's figures are no yardstick for them.
  - The model behind the rows named toy is pre-trained on minutes of speech, and they say nothing of the method.
  - cv and swbd are the recogniser of ls after a few updates on the training set, clean and in the telephone band.
