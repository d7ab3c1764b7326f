# shellcheck shell=bash
# Which launcher runs which kind of job. See docs/launchers.md.
#
#   train_cmd   CPU jobs: data preparation, features, reports
#   cuda_cmd    training
#   decode_cmd  decoding and scoring
#
# The recipe adds --num-threads, --mem and --gpu to each call. Options of your site go here, as in
# "slurm.pl --time 24:00:00"; partitions and queues go in conf/slurm.conf or conf/queue.conf.

# local, slurm or sge. Edit this line, or set the variable in the environment.
cmd_backend=${cmd_backend:-local}

case $cmd_backend in
    local)
        export train_cmd="run.pl"
        export cuda_cmd="run.pl"
        export decode_cmd="run.pl"
        ;;
    slurm)
        export train_cmd="slurm.pl"
        export cuda_cmd="slurm.pl"
        export decode_cmd="slurm.pl"
        ;;
    sge)
        export train_cmd="queue.pl"
        export cuda_cmd="queue.pl"
        export decode_cmd="queue.pl"
        ;;
    *)
        echo "cmd.sh: cmd_backend must be local, slurm or sge, got '$cmd_backend'" >&2
        return 1
        ;;
esac
