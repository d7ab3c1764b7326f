# shellcheck shell=bash disable=SC2154
# Sourced by run.sh once its options are read: enters the environment, takes the work folder, and
# defines the words that its stages are written in.

if [ $# -gt 0 ]; then
    echo "run.sh: unexpected argument '$1' (see --help)" >&2
    exit 2
fi

# shellcheck source=path.sh
. "$root/path.sh"
# shellcheck source=cmd.sh
. "$root/cmd.sh"
# Exported, so that a db.sh of plain assignments works too.
set -a
# shellcheck source=egs/detoxy/db.sh
. "$recipe/db.sh"
set +a
train_cmd=${cmd:-$train_cmd}
cuda_cmd=${cmd:-${cuda_cmd:-$train_cmd}}
decode_cmd=${cmd:-${decode_cmd:-$train_cmd}}

workdir=${workdir:-$recipe/work/$(basename -- "$profile" .yaml)}
workdir=${workdir/#\~\//$HOME/}
request=("--owner=$$" "--program=${DETOXY_PROGRAM:-$0}" "--cuda-cmd=$cuda_cmd")
for option in recipe profile workdir stage stop_stage labels systems overrides tag max_utts seed nj ngpu nodes \
    cmd sweep redo; do
    [ -z "${!option}" ] || request+=("--${option//_/-}=${!option}")
done
# The engine reads the stages ahead: those of run.sh, and of a recipe's run.sh that has sourced it.
for shell_file in "${BASH_SOURCE[@]:1}"; do
    [ -f "$shell_file" ] || shell_file=$recipe/${shell_file##*/}
    request+=("--shell-file=$shell_file")
done

if "$dry_run"; then
    exec python -P -m detoxy.cli.steps --dry-run "${request[@]}"
fi

# stage N TITLE: true if stage N is among those asked for.
stage() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && _entered=$1 &&
        echo "$(date '+%F %T') Stage $1${2:+: $2}" >&2
}
_entered=$stage

# steps LAUNCHER SCRIPT [ARGUMENT...]: run the script once for each of its steps that is due.
steps() {
    if [ $# -lt 2 ] || [ "$BASH_SUBSHELL" != 0 ]; then
        echo "run.sh: steps $*: expected a launcher and a script, and no pipe, & or ( )" >&2
        exit 2
    fi
    local _name
    {
        printf '%s\0' $(($# + 2)) "$_entered" "$PWD" "$@"
        while read -r _name; do printf '%s\0' "$_name=${!_name-}"; done <<<"$(compgen -e)"
        printf '\0'
    } >&6
    _answer
}

# own_lines: run the lines that the recipe adds to the stage at hand, in the recipe's folder.
own_lines() {
    local _file=$recipe/after_stage_$_entered.sh _folder=$PWD
    [ -f "$_file" ] || return 0
    cd "$recipe" || exit
    # shellcheck source=/dev/null
    . "$_file"
    cd "$_folder" || exit
}

_answer() {
    local status
    read -r status <&7 || exit 1
    return "$status"
}

mkdir -p -- "$workdir"
workdir=$(cd -- "$workdir" && pwd)
# See detoxy/recipe/lock.py.
exec 9<>"$workdir/.lock" 8<>"$workdir/.jobs.lock"

# One Python process serves the whole run, through two pipes: see detoxy/cli/steps.py. It ends with this
# shell, and cancels its jobs as it does. It is disowned, so that a `wait` in a stage does not wait for it.
_pipes=$(mktemp -d)
mkfifo "$_pipes/requests" "$_pipes/answers"
python -P -m detoxy.cli.steps "${request[@]}" 6<"$_pipes/requests" 7>"$_pipes/answers" &
_engine=$!
disown
exec 6>"$_pipes/requests" 7<"$_pipes/answers"
rm -r "$_pipes"
trap 'exec 6>&-; kill "$_engine" 2>/dev/null && while kill -0 "$_engine" 2>/dev/null; do sleep 0.02; done || true' EXIT
_answer

# As in Kaldi, the paths in a stage start from the recipe's folder.
recipe=$(cd -- "$recipe" && pwd)
cd "$(dirname -- "$shell_file")" || exit
