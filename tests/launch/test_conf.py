from pathlib import Path

import pytest

from detoxy.launch.cluster import submit_command
from detoxy.launch.grid_engine import GridEngineJob
from detoxy.launch.request import LaunchError, parse
from detoxy.launch.scheduler import Job
from detoxy.launch.slurm import SlurmJob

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


def command(kind: type[Job], options: str) -> str:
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
        "qsub -v PATH -cwd -S /bin/bash -j y -l gpu=1 -q g.q "
        "-pe smp 4 -l mem_free=2G,ram_free=2G -tc 3 -t 1:8"
    )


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
