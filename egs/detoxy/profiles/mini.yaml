# Every row of the paper's table in minutes: a few hundred sentences, synthetic voices and a tiny wav2vec 2.0.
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
  tiny: {config: pretrain/tiny.yaml, mix: {clean: 1, telephone: 1}}

asr:
  ls: {model: facebook/wav2vec2-base-960h}
  cv: {config: asr/tiny.yaml, model: pretrain_tiny, train: clean}
  swbd: {config: asr/tiny.yaml, model: pretrain_tiny, train: telephone}

e2e:
  fbank: {config: classifier/fbank.yaml}
  w2v_frozen: {config: classifier/w2v_frozen.yaml, model: pretrain_tiny}
  w2v: {config: classifier/w2v_tiny.yaml, model: pretrain_tiny}
  w2v_l9: {config: classifier/w2v_tiny.yaml, model: pretrain_tiny, layer: 9}
  w2v_l9_published:
    config: classifier/w2v_l9.yaml
    model: facebook/wav2vec2-base-960h
    training: {max_epochs: 2, learning_rate: 1e-4}

probe:
  layers: {config: classifier/probe.yaml, model: pretrain_tiny}

text:
  cc: {config: classifier/civil_comments.yaml}
  db: {config: classifier/bert.yaml, train: labelled, training: {batch_size: 16, max_epochs: 2}}

notes:
  - The sentences are model-labelled toys, not DeToxy-B, so the paper's figures are no yardstick for them.
  - The model behind cv, swbd, w2v_frozen, w2v and w2v_l9 is a toy, trained on minutes of speech.
