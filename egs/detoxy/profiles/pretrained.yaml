# DeToxy-B's real audio, from the corpora in db.sh, with the published models and settings of the authors' code.
# Their Common Voice recogniser is a Turkish one, so an English one stands in for it.
# whisper, parakeet, e2e_tox, tox and the fusion are not theirs.
asr:
  ls: {model: facebook/wav2vec2-large-960h}
  cv: {model: jonatasgrosman/wav2vec2-large-xlsr-53-english}
  swbd: {model: facebook/wav2vec2-large-robust-ft-swbd-300h}
  whisper: {model: openai/whisper-base.en}
  parakeet: {model: nvidia/parakeet-ctc-0.6b}

e2e:
  fbank: {config: classifier/fbank.yaml}
  w2v_frozen: {config: classifier/w2v_frozen.yaml, model: facebook/wav2vec2-base}
  w2v: &unfrozen
    config: classifier/paper.yaml
    model: facebook/wav2vec2-base
    training: {learning_rate: 1e-5, weight_decay: 0.01}
  w2v_l9: {<<: *unfrozen, layer: 9}
  e2e_tox: {config: classifier/parakeet.yaml, title: "Parakeet, frame by frame"}

probe:
  layers: {config: classifier/probe.yaml, model: facebook/wav2vec2-base}

text:
  cc: {config: classifier/civil_comments.yaml, otherwise: unitary/unbiased-toxic-roberta}
  db:
    model: FacebookAI/roberta-base
    train: labelled
    training: {learning_rate: 2.2e-5, weight_decay: 0.01, batch_size: 16, max_epochs: 10}
  tox: {config: classifier/toxicity.yaml}

fusion:
  fused: {e2e: e2e_tox, cascade: parakeet_tox, weight: 0.3}

# The paper's best system, and Whisper's cascade.
robustness: {systems: [w2v_l9, whisper_tox]}

notes:
  - The published cv recogniser was trained on Common Voice, and the swbd one on Switchboard and Common Voice.
    They may have heard dev and test clips, which would flatter their WER and their cascades.
