from pathlib import Path

import pytest

from detoxy.launch.cluster import submit_command
from detoxy.launch.grid_engine import GridEngineJob
from detoxy.launch.request import LaunchError, parse
from detoxy.launch.scheduler import SchedulerJob
from detoxy.launch.slurm import SlurmJob
from tests.launch.clusters import KALDIS_RESOURCES
from tests.launch.support import program

# Every form of line that Kaldi's and ESPnet's files use.
SITE_CONF = """\
# A site's file
command sbatch --export=PATH  --account=$USER
option time=* --time $0
option mem=0          # no limit
option mem=* --mem-per-cpu $0
option num_threads=* --cpus-per-task $0
option num_threads=1
option name=* --job-name $0

default gpu=0
option gpu=0 -p cpu
option gpu=* -p gpu --gres=gpu:$0 -c $0 --time 4:0:0  # a CPU for each GPU
default cpu_limit=200
option cpu_limit=*
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    program(tmp_path, "qconf", f"echo '{KALDIS_RESOURCES}'")


def command(kind: type[SchedulerJob], options: str) -> str:
    return submit_command(kind, parse([*options.split(), "JOB.log", "true"]))


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("", "-p cpu"),
        ("--mem 0 --num-threads 1 --max-jobs-run 2", "-p cpu"),
        ("--mem 1G --mem 2G -w node1", "-w node1 -p cpu --mem-per-cpu 2G"),
        ("--max-jobs-run 2 JOB=3:9", "-p cpu --array 3-9%2"),
        ("--name a;b", "-p cpu --job-name 'a;b'"),
        (
            "--num-threads 8 --time 9 --gpu 2",
            "-p gpu --gres=gpu:2 -c 2 --time 4:0:0 --cpus-per-task 8 --time 9",
        ),
    ],
)
def test_a_sites_file(options: str, flags: str) -> None:
    Path("conf").mkdir()
    Path("conf/slurm.conf").write_text(SITE_CONF)
    assert command(SlurmJob, options) == f"sbatch --export=PATH  --account=$USER {flags}"


def test_the_stock_files() -> None:
    options = "--num-threads 4 --mem 2G --gpu 1 --max-jobs-run 3 JOB=1:8"
    assert command(SlurmJob, options) == (
        "sbatch --partition gpu --gres=gpu:1 --cpus-per-task 4 --mem-per-cpu 2G --array 1-8%3"
    )
    assert command(GridEngineJob, options) == (
        "qsub -v PATH -cwd -S /bin/bash -j y -l gpu=1 -q g.q -l mem_free=8G,ram_free=8G -tc 3 -t 1:8"
    )


def test_a_file_saved_on_windows() -> None:
    Path("site.conf").write_text("# site\ncommand sbatch -A speech\n", "utf-8-sig", newline="\r\n")
    assert command(SlurmJob, "--config site.conf") == "sbatch -A speech"


@pytest.mark.parametrize(
    ("gpu", "memory", "options", "flags"),
    [
        ("YES", "JOB", "--num-threads 64 --gpu 8", "-l g=1 -pe smp 8 -l ram_free=96G,h_vmem=12G"),
        ("YES", "YES", "--num-threads 64 --gpu 8", "-l g=1 -pe smp 8 -l ram_free=12G,h_vmem=12G"),
        ("JOB", "YES", "--num-threads 64 --gpu 8", "-l g=8 -pe smp 64 -l ram_free=1.5G,h_vmem=1.5G"),
        ("HOST", "NO", "--num-threads 4 --gpu 2", "-l g=2 -pe smp 4 -l ram_free=6G,h_vmem=1.5G"),
        ("YES", "JOB", "--num-threads 4 --gpu 6", "-l g=2 -pe smp 3 -l ram_free=6G,h_vmem=2G"),
        ("YES", "JOB", "--num-threads 4 --gpu 0", "-pe smp 4 -l ram_free=6G,h_vmem=1.5G"),
        ("YES", "JOB", "--gpu 2", "-l g=2 -l ram_free=1.5G,h_vmem=1.5G"),
        ("YES", "JOB", "-pe smp 2 --gpu 2", "-pe smp 2 -l g=1 -l ram_free=3G,h_vmem=1.5G"),
        ("YES", "JOB", "--num-nodes 2 --num-threads 4 --gpu 2", "-l g=2 -pe mpi 2 -l ram_free=6G,h_vmem=6G"),
        (None, None, "--num-threads 4 --gpu 2", "-l g=2 -pe smp 4 -l ram_free=1.5G,h_vmem=1.5G"),
    ],
)
def test_grid_engine_is_asked_in_the_sites_own_units(tmp_path, gpu, memory, options, flags) -> None:
    complexes = f"""#name shortcut type relop requestable consumable default urgency
#------
gpu g INT <= YES {gpu} 0 0
h_vmem h_vmem MEMORY <= YES NO 0 0
ram_free ram_free MEMORY <= YES {memory} 0 0
# >#< starts a comment"""
    program(tmp_path, "qconf", f"echo '{complexes}'" if gpu else "echo denied; exit 1")
    Path("site.conf").write_text(
        "command qsub\noption mem=* -l ram_free=$0,h_vmem=$0\noption gpu=0\noption gpu=* -l g=$0\n"
        "option num_threads=* -pe smp $0\noption num_nodes=* -pe mpi $0\n"
    )
    assert command(GridEngineJob, f"--config site.conf {options} --mem 1.5G") == f"qsub {flags}"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("option mem=0", "", "site.conf has no 'command' line"),
        ("command qsub\noptoin mem=0", "", "site.conf:2: expected"),
        ("command qsub\noption gpu=0", "--gpu 1", "site.conf does not describe --gpu 1"),
        ("command qsub", "--num-nodes 2", "add a line 'option num_nodes="),
        ("command qsub", "--config absent", "cannot read absent"),
    ],
)
def test_mistakes(text: str, options: str, message: str) -> None:
    Path("site.conf").write_text(text)
    with pytest.raises(LaunchError, match=message):
        command(GridEngineJob, f"--config site.conf {options}")
