"""What a launcher and the program in its job agree on."""

# The exit status of a program that has saved its work and wants to be run again: EX_TEMPFAIL of sysexits.h.
SAVED = 75

# Names a file that appears this many seconds before the job's time limit.
WARNING_FILE = "DETOXY_WARNING_FILE"
WARNING_SECONDS = 120

# For a command that runs on several nodes: how many there are, which one this is (from 0), and the name
# of a new file that all of them can reach.
NODES = "DETOXY_NODES"
NODE = "DETOXY_NODE"
MEETING_FILE = "DETOXY_MEETING_FILE"

# Names the launcher that started this task, and the pool in which a launcher inside it shares out its GPUs.
LAUNCHER = "DETOXY_LAUNCHER"
GPU_POOL = "DETOXY_GPU_POOL"

# These hold for one job, and not for those that it submits.
JOB_VARIABLES = (WARNING_FILE, NODES, NODE, MEETING_FILE, LAUNCHER, GPU_POOL)
