# The paper from scratch, on a cluster. It needs the corpora of db.sh that are named below, and Civil Comments.
speech:
  librilight: {corpus: librilight, parts: [small, medium, large]}
  commonvoice: {corpus: commonvoice, parts: [validated]}
  commonvoice_train: {corpus: commonvoice, parts: [train]}
  switchboard: {corpus: switchboard}
  fisher: {corpus: fisher}
  librispeech: {corpus: librispeech, parts: [train-clean-100, train-clean-360, train-other-500]}
  librispeech_dev: {corpus: librispeech, parts: [dev-other]}

# The paper gives no weights for the mix and no CTC schedules, so the corpora are pooled, and each domain
# takes fairseq's published schedule for the nearest amount of speech.
pretrain:
  base:
    config: pretrain/base.yaml
    mix: &pooled {librilight: 1, commonvoice: 1, switchboard: 1, fisher: 1}
  large: {config: pretrain/large.yaml, mix: *pooled}

asr:
  ls: {config: asr/large_960h.yaml, model: pretrain_large, train: librispeech, valid: librispeech_dev}
  cv: {config: asr/large_960h.yaml, model: pretrain_large, train: commonvoice_train}
  swbd: {config: asr/large_100h.yaml, model: pretrain_large, train: switchboard}

e2e:
  fbank: {config: classifier/paper.yaml, resources: {threads: 1, memory_gb: 2, gpu: false}}
  w2v_frozen: {config: classifier/paper.yaml, model: pretrain_base, frozen: true}
  w2v: {config: classifier/paper.yaml, model: pretrain_base}
  w2v_l9: {config: classifier/paper.yaml, model: pretrain_base, layer: 9}

text:
  cc: {config: classifier/paper.yaml, model: google-bert/bert-base-uncased, train: civil_comments}
  db: {config: classifier/paper.yaml, model: google-bert/bert-base-uncased, train: labelled}

cluster: {nj: 64, ngpu: 8}
