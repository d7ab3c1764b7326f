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
request=("--owner=$$" "--program=${DETOXY_PROGRAM:-$0}")
for option in recipe profile workdir stage stop_stage labels systems overrides tag max_utts seed nj ngpu nodes cmd; do
    [ -z "${!option}" ] || request+=("--${option//_/-}=${!option}")
done

ask=(python -P -m detoxy.cli.steps)

# pipeline ACTION [LAUNCHER [SCRIPT]]. It ends with this shell, and so must not be called in a subshell.
pipeline() {
    "${ask[@]}" "$@" "${request[@]}" 9>&-
}

# stage N TITLE: true if stage N is among those asked for.
stage() {
    [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "$(date '+%F %T') Stage $1: $2" >&2
}

# steps LAUNCHER SCRIPT: run the script once for each of its steps that is due.
steps() {
    case " $due " in
        *" $(basename "$2" .py) "*) pipeline run "$1" "$2" ;;
    esac
}

if "$dry_run"; then
    pipeline preview "$cuda_cmd"
    exit
fi
mkdir -p -- "$workdir"
# See detoxy/recipe/lock.py.
exec 9<>"$workdir/.lock" 8<>"$workdir/.jobs.lock"
due=$(exec "${ask[@]}" start "$cuda_cmd" "${request[@]}")
[ -n "$due" ] || echo "$(date '+%F %T') Everything in these stages is up to date" >&2
