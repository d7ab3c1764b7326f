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

e2e:
  fbank: {config: classifier/fbank.yaml}
  w2v_frozen: {config: classifier/w2v_frozen.yaml, model: facebook/wav2vec2-base-960h}
  w2v: {config: classifier/w2v.yaml, model: facebook/wav2vec2-base-960h}
  w2v_l9: {config: classifier/w2v_l9.yaml, model: facebook/wav2vec2-base-960h}
  e2e_tox: {config: classifier/parakeet.yaml, taught: 1}

teacher:
  text: {toxic_spans: 4000, convabuse: 1000}
  voices: [en_US-ljspeech-medium, en_US-john-medium, en_US-bryce-medium]
  max_words: 12

probe:
  layers: {config: classifier/probe.yaml, model: facebook/wav2vec2-base-960h}

text:
  cc: {config: classifier/civil_comments.yaml}
  db: {config: classifier/bert.yaml, train: labelled}
  tox: {config: classifier/toxicity.yaml}

# The best of the paper's systems here, and the best of all.
robustness: {systems: [ls_db, whisper_tox]}
