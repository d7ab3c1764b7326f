#!/usr/bin/env bash
# The DeToxy recipe. Finished steps are skipped and stale ones redone, so the same command always resumes.
# A line `steps LAUNCHER SCRIPT` adds a step, in any stage. `own_lines` runs a recipe's after_stage_N.sh,
# if it has one. See docs/adapting.md.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

stage=0
stop_stage=999999
recipe=$root/egs/detoxy
profile=mini
workdir=
labels=
systems=
overrides=
tag=
max_utts=
nj=
ngpu=
nodes=
cmd=
seed=
sweep=
redo=
dry_run=false

help_message="Usage: ./run.sh [options]

Stages: 0 download, 1 data, 2 features, 3 pre-training, 4 CTC, 5 end-to-end classifiers, 6 cascades,
        7 report, 8 export

  --stage N --stop-stage N  the first and last stage to run (all)
  --profile NAME|FILE       mini, voiced, pretrained, paper, convabuse, or your own (mini)
  --workdir DIR             where everything is written (egs/detoxy/work/<profile>)
  --labels DIR              tables in the format of the DeToxy-B release (the profile's, or a download)
  --systems A,B             only what these systems, pretrain_<size>, asr_<name> or robustness need (all)
  --overrides \"a.b=1 c=x\"   change values of the profile, fairseq's included
  --tag NAME                keep what the overrides or seed change in exp/<name>_NAME
  --sweep a.b=1,2,3         try each value of a key, with every seed, and pick the best on dev
  --max-utts N              cap each set, by a seeded and stratified sample
  --seed N[,M...]           the seed of training (1); the classifiers are trained again with each further one
  --nj N --ngpu N           parallel jobs, and GPUs of a node (this machine's; on a cluster, the profile's)
  --nodes N                 nodes that a training job spans (1; on a cluster, the profile's)
  --cmd LAUNCHER            a Kaldi-style launcher for every job but downloads (cmd.sh)
  --redo STEP[,STEP...]     run these steps again, though they are up to date
  --dry-run true            print what would run, what is missing and the disk space needed"

# shellcheck source=utils/parse_options.sh
. "$root/utils/parse_options.sh"
# shellcheck source=utils/steps.sh
. "$root/utils/steps.sh"

# Downloads run on this machine, since compute nodes often have no network.
if stage 0 "Labels, published models and free corpora"; then
    steps run.pl local/fetch_labels.py
    steps run.pl local/fetch_voices.py
    steps run.pl local/fetch_model.py
    steps run.pl local/fetch_corpus.py
    steps "$train_cmd" local/convert_checkpoint.py
    own_lines
fi
export HF_HUB_OFFLINE=1

if stage 1 "Kaldi data directories"; then
    steps "$train_cmd" local/prepare_text_corpus.py
    steps "$train_cmd" local/import_table.py
    steps "$train_cmd" local/prepare_own_data.py
    steps "$train_cmd" local/prepare_text.py
    steps "$train_cmd" local/synthesise.py
    steps "$train_cmd" local/check_audio.py
    steps "$train_cmd" local/prepare_audio.py
    steps "$train_cmd" local/prepare_speech.py
    steps "$decode_cmd" local/choose_lessons.py
    steps "$train_cmd" local/synthesise_lessons.py
    own_lines
fi

if stage 2 "16 kHz archives, degraded copies and fbank features"; then
    steps "$train_cmd" local/dump_audio.py
    steps "$train_cmd" local/augment.py
    steps "$train_cmd" local/degrade.py
    steps "$train_cmd" local/compute_fbank.py
    own_lines
fi

if stage 3 "wav2vec 2.0 pre-training"; then
    steps "$cuda_cmd" local/pretrain.py
    own_lines
fi

if stage 4 "CTC fine-tuning, decoding and WER"; then
    steps "$cuda_cmd" local/train_ctc.py
    steps "$decode_cmd" local/decode.py
    steps "$train_cmd" local/score_wer.py
    own_lines
fi

if stage 5 "End-to-end classifiers"; then
    steps "$decode_cmd" local/encode_layers.py
    steps "$cuda_cmd" local/train_e2e.py
    steps "$decode_cmd" local/score_e2e.py
    steps "$train_cmd" local/probe_layers.py
    own_lines
fi

if stage 6 "Text classifiers and cascades"; then
    steps "$cuda_cmd" local/train_text.py
    steps "$decode_cmd" local/score_text.py
    steps run.pl local/fuse.py
    steps run.pl local/print_table.py
    steps run.pl local/print_sweep.py
    own_lines
fi

if stage 7 "Report, in $workdir/exp/report"; then
    steps "$train_cmd" local/report.py
    own_lines
fi

if stage 8 "Export of the best speech system"; then
    steps "$train_cmd" local/export.py
    own_lines
fi
