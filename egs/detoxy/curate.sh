#!/usr/bin/env bash
# From your own corpora to a DeToxy-style data set. docs/curation.md walks through it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

stage=1
stop_stage=8
workdir=$root/egs/detoxy/work/curated
tool=sheet
annotators=
categories=
url=
terms=
seed=1
language=en
cmd=
nj=
collect_opts=
transcribe_opts=
screen_opts=
annotate_opts=
vote_opts=
sample_opts=
split_opts=
tables_opts=

help_message="Usage: $0 [options] SOURCE...

Each SOURCE is a corpus: a folder of recordings, or a Kaldi data directory. The script stops after stage 3 until
there are votes in WORKDIR/votes.

Stages: 1 transcribe, 2 screen, 3 annotate, 4 vote, 5 sample, 6 split, 7 trigger set, 8 tables and statistics

  --stage N --stop-stage N  the first and last stage to run (all); only stage 1 needs a SOURCE
  --workdir DIR             where everything is written (egs/detoxy/work/curated)
  --tool NAME               sheet, audino or label-studio (sheet)
  --annotators A,B,C        their names; in audino, their user names
  --categories A,B          what annotators are asked besides toxicity, such as insult,threat (none)
  --url URL                 audino's address, with the project's key in AUDINO_API_KEY
  --terms FILE              trigger terms, one on each line (mined from train)
  --seed N                  of every random choice (1)
  --language CODE           that is spoken; another than English needs models that know it (en)
  --cmd LAUNCHER --nj N     how the models are run (decode_cmd of cmd.sh)
  --<step>-opts \"...\"       options for collect, transcribe, screen, annotate, vote, sample, split or tables;
                            \`detoxy curate <step> --help\` lists them"

# The value of a --<step>-opts starts with --, which parse_options.sh takes only after an equals sign.
words=()
while [ $# -gt 0 ]; do
    if [[ $1 == --*[-_]opts && $1 != *=* && $# -gt 1 ]]; then
        words+=("$1=$2")
        shift
    else
        words+=("$1")
    fi
    shift
done
set -- "${words[@]}"

# shellcheck source=utils/parse_options.sh
. "$root/utils/parse_options.sh"
# shellcheck source=path.sh
. "$root/path.sh"
# shellcheck source=cmd.sh
. "$root/cmd.sh"
jobs=(--language "$language" --cmd "${cmd:-$decode_cmd}" ${nj:+--nj "$nj"})
workdir=${workdir/#\~\//$HOME/}

fail() {
    echo "${0##*/}: $1" >&2
    exit 2
}

stage() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "$(date '+%F %T') Stage $1: $2" >&2
}

# curate STEP OPTIONS ARGUMENTS...: xargs parts OPTIONS at blanks, minding quotes and running nothing.
curate() {
    printf %s "$2" | xargs detoxy curate "$1" "${@:3}" || exit 1
}

[[ $stage$stop_stage =~ ^[0-9]+$ ]] || fail "--stage and --stop-stage take numbers from 1 to 8"
[ "$stage" -gt 1 ] || [ $# -gt 0 ] || fail "name at least one folder of recordings or Kaldi directory (see --help)"
if [ "$stage" -le 3 ] && [ "$stop_stage" -ge 3 ] && [ "$tool" != label-studio ] && [ -z "$annotators" ]; then
    fail "name the annotators, as in --annotators ann,bob,cy"
fi

if stage 1 "Collect and transcribe"; then
    curate collect "$collect_opts" "$@" --out "$workdir/collected"
    curate transcribe "$transcribe_opts" "$workdir/collected" "$workdir/transcribed" "${jobs[@]}"
fi

if stage 2 "Screen"; then
    curate screen "$screen_opts" "$workdir/transcribed" "$workdir/screened" --seed "$seed" "${jobs[@]}"
fi

if stage 3 "Annotate"; then
    curate annotate "$annotate_opts" "$workdir/screened" "$workdir/annotation" \
        --tool "$tool" --annotators "$annotators" --categories "$categories" ${url:+--url "$url"} --seed "$seed"
    mkdir -p -- "$workdir/votes"
fi

if stage 4 "Vote"; then
    shopt -s nullglob
    # While a workbook is open, Excel keeps a file beside it whose name starts with ~.
    exports=("$workdir"/votes/[!~]*)
    if [ ${#exports[@]} -eq 0 ]; then
        next="put the exports or filled sheets in $workdir/votes, and run again with --stage 4"
        [ "$stage" -lt 4 ] || fail "there are no votes yet: $next"
        echo "The clips are in $workdir/annotation. When they are annotated, $next" >&2
        exit 0
    fi
    decisions=("$workdir"/decisions.{cs[v],xls*,od[s]})
    [ ${#decisions[@]} -le 1 ] || fail "there are several files of decisions (${decisions[*]}); keep one"
    [ ${#decisions[@]} -eq 0 ] || decisions=(--decisions "${decisions[0]}")
    asked=(${categories:+--categories "$categories"})
    [ ! -f "$workdir/annotation/curation.json" ] || asked+=(--annotation "$workdir/annotation")
    curate vote "$vote_opts" "${exports[@]}" --data "$workdir/screened" --out "$workdir/labelled" \
        "${asked[@]}" "${decisions[@]}"
fi

if stage 5 "Sample"; then
    curate sample "$sample_opts" "$workdir/labelled" "$workdir/sampled" --seed "$seed" "${jobs[@]}"
fi

if stage 6 "Split"; then
    curate split "$split_opts" "$workdir/sampled" "$workdir/dataset" --seed "$seed"
fi

if stage 7 "Trigger set"; then
    curate triggers "" "$workdir/dataset" --pool "$workdir/labelled" ${terms:+--terms "$terms"}
fi

if stage 8 "Label tables and statistics"; then
    curate tables "$tables_opts" "$workdir/dataset" "$workdir/tables"
    curate stats "" "$workdir/labelled" "$workdir/dataset" --out "$workdir/statistics"
    echo "To train on it: detoxy new egs/mine --data $(printf %q "$workdir/dataset")" >&2
fi
