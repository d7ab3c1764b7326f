# Every stage, on toys that tests/cluster/toy.py builds beside a copy of this file. Starting processes takes
# most of the time, so there is one system of each kind.
labels: {data: data}
precision: fp32

speech:
  clean: {corpus: labelled}

pretrain:
  tiny:
    config: pretrain/tiny.yaml
    mix: {clean: 1}
    resources: {threads: 1}
    fairseq:
      dataset: {max_tokens: 40000}
      optimization: {max_update: 12}
      lr_scheduler: {warmup_updates: 2}
      model: {encoder_layers: 1}

asr:
  toy:
    config: asr/tiny.yaml
    model: pretrain_tiny
    train: clean
    fairseq: {dataset: {max_tokens: 40000}, optimization: {max_update: 12}}

e2e:
  w2v:
    config: classifier/w2v_tiny.yaml
    model: pretrain_tiny
    # Without dropout, whose draws depend on the rank. Five does not divide among two ranks, nor 26 rows by five.
    training: {batch_size: 5, max_epochs: 5, patience: 5, dropout: 0, head_learning_rate: 3e-2}

text:
  db:
    config: classifier/bert.yaml
    model: toys/bert
    train: labelled
    training: {batch_size: 5, max_epochs: 5, patience: 5, learning_rate: 1e-3, head_learning_rate: 1e-2}
    resources: {threads: 1, memory_gb: 2}

report: {clips: false}
export: {onnx: false}
cluster: {nj: 2, ngpu: 0, resubmissions: 2}
