# DeToxy-B's labels, spoken by synthetic voices, with published models. It needs no licensed corpus.
labels:
  audio: synthetic
  voices:
    train: [en_US-ljspeech-medium, en_US-john-medium]
    dev: [en_US-ljspeech-medium, en_US-john-medium]
    test: [en_US-kristin-medium]

asr:
  ls: {model: facebook/wav2vec2-base-960h}
  whisper: {model: openai/whisper-base.en}
  parakeet: {model: nvidia/parakeet-ctc-0.6b}

e2e:
  fbank: {config: classifier/fbank.yaml}
  w2v_frozen: {config: classifier/w2v_frozen.yaml, model: facebook/wav2vec2-base-960h}
  w2v: {config: classifier/w2v.yaml, model: facebook/wav2vec2-base-960h}
  w2v_l9: {config: classifier/w2v_l9.yaml, model: facebook/wav2vec2-base-960h}
  e2e_tox: {config: classifier/parakeet.yaml, title: "Parakeet, frame by frame"}

probe:
  layers: {config: classifier/probe.yaml, model: facebook/wav2vec2-base-960h}

text:
  cc: {config: classifier/civil_comments.yaml}
  db: {config: classifier/bert.yaml, train: labelled}
  tox: {config: classifier/toxicity.yaml}

fusion:
  fused: {e2e: e2e_tox, cascade: parakeet_tox, weight: 0.3}

# The best of the paper's systems here, and Whisper's cascade.
robustness: {systems: [ls_db, whisper_tox]}
