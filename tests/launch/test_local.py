import ast
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from detoxy.launch.machine import cpu_count
from detoxy.launch.words import protect
from tests.launch.clusters import wait_for
from tests.launch.support import AWKWARD_FOLDER, ROOT, finish, is_locked, launch, output, program, start

needs_two_cpus = pytest.mark.skipif(cpu_count() < 2, reason="needs two CPUs")


@pytest.fixture
def two_gpus(tmp_path: Path) -> dict[str, str]:
    program(tmp_path, "nvidia-smi", "echo 'GPU 0: A (UUID: GPU-aa)\nGPU 1: A (UUID: GPU-bb)'")
    return {
        **os.environ,
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "0,1",
        "DETOXY_GPU_LOCKS": str(tmp_path / "locks"),
    }


def test_log_has_kaldis_frame_around_both_streams(tmp_path: Path) -> None:
    command = ["echo", "out", ";", "echo", "err", ">&2"]
    assert launch("run.pl", "--mem", "2G", "-q", "all.q", "a/b/log", *command, cwd=tmp_path) == (0, "")
    assert re.fullmatch(
        r"# echo out ; echo err >&2\n# Started at .+\n#\nout\nerr\n# Accounting: time=\d+ threads=1\n"
        r"# Ended \(code 0\) at .+, elapsed time \d+ seconds\n",
        (tmp_path / "a/b/log").read_text(),
    )


def test_one_failure_does_not_cancel_the_rest(tmp_path: Path) -> None:
    result = launch(
        "run.pl", "JOB=1:4", "JOB.log", "echo", "xJOBx", ";", "test", "JOB", "-gt", "2", cwd=tmp_path
    )
    assert result == (1, "run.pl: 2 / 4 failed, log is in *.log\n")
    assert [output(tmp_path / f"{task}.log") for task in (1, 4)] == [["x1x"], ["x4x"]]


@pytest.mark.parametrize(
    ("command", "code"), [("false | cat", 1), ("kill -9 $$", 137), ("no-such-program", 127)]
)
def test_failures_reach_the_caller(tmp_path: Path, command: str, code: int) -> None:
    assert launch("run.pl", "log", *command.split(), cwd=tmp_path) == (
        1,
        "run.pl: job failed, log is in log\n",
    )
    assert f"# Ended (code {code})" in (tmp_path / "log").read_text()


def test_a_closed_pipe_ends_its_writer_quietly(tmp_path: Path) -> None:
    launch("run.pl", "log", "yes", "|", "head", "-1", cwd=tmp_path)
    assert output(tmp_path / "log") == ["y"]


def test_an_unwritable_log_is_a_plain_failure(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    status, errors = launch("run.pl", "file/log", "true", cwd=tmp_path)
    assert status == 1
    assert errors.startswith("run.pl: cannot run the task that logs to file/log")


def test_awkward_folders(tmp_path: Path) -> None:
    log = f"{AWKWARD_FOLDER}/JOB.log"
    assert launch("run.pl", "JOB=3", log, "echo", protect(log), cwd=tmp_path) == (0, "")
    assert output(tmp_path / AWKWARD_FOLDER / "3.log") == [f"{AWKWARD_FOLDER}/3.log"]


def test_thread_variables(tmp_path: Path) -> None:
    launch(
        "run.pl", "--num-threads", "3", "log", "echo", "$OMP_NUM_THREADS", "$MKL_NUM_THREADS", cwd=tmp_path
    )
    assert output(tmp_path / "log") == ["3 3"]


@pytest.mark.parametrize(
    "option", [("--num-threads", str(cpu_count())), ("--max-jobs-run", "1"), ("-tc", "1")]
)
def test_tasks_that_do_not_fit_together_take_turns(tmp_path: Path, option: tuple[str, str]) -> None:
    program(tmp_path, "task", "echo start $1 >>order; sleep 0.1; echo end $1 >>order")
    launch("run.pl", *option, "JOB=1:2", "JOB.log", "./task", "JOB", cwd=tmp_path)
    assert (tmp_path / "order").read_text() == "start 1\nend 1\nstart 2\nend 2\n"


@needs_two_cpus
def test_tasks_run_side_by_side_each_on_its_own_gpu(tmp_path: Path, two_gpus: dict[str, str]) -> None:
    program(
        tmp_path, "task", "echo $CUDA_VISIBLE_DEVICES; touch $1; until [ -e 1 -a -e 2 ]; do sleep 0.05; done"
    )
    assert (
        launch("run.pl", "--gpu", "1", "JOB=1:2", "JOB.log", "./task", "JOB", cwd=tmp_path, env=two_gpus)[0]
        == 0
    )
    assert output(tmp_path / "1.log") + output(tmp_path / "2.log") == ["0", "1"]


def test_separate_launchers_share_the_gpus(tmp_path: Path, two_gpus: dict[str, str]) -> None:
    program(tmp_path, "hold", "echo $CUDA_VISIBLE_DEVICES; touch held; until [ -e go ]; do sleep 0.05; done")
    show = ["echo", "$CUDA_VISIBLE_DEVICES"]
    first = start("run.pl", "--gpu", "1", "first", "./hold", cwd=tmp_path, env=two_gpus)
    wait_for((tmp_path / "held").exists)
    by_uuid = {**two_gpus, "CUDA_VISIBLE_DEVICES": "GPU-aa,GPU-bb"}
    launch("run.pl", "--gpu", "1", "second", *show, cwd=tmp_path, env=by_uuid)
    third = start("run.pl", "--gpu", "2", "third", *show, cwd=tmp_path, env=two_gpus)
    assert third.stderr and "waiting for GPUs" in third.stderr.readline()
    assert not (tmp_path / "third").exists()
    (tmp_path / "go").touch()
    assert finish(first)[0] == finish(third)[0] == 0
    assert [output(tmp_path / name) for name in ("first", "second", "third")] == [["0"], ["GPU-bb"], ["0,1"]]


def test_a_launcher_inside_a_task_uses_that_tasks_gpus(tmp_path: Path, two_gpus: dict[str, str]) -> None:
    inner = [protect(str(ROOT / "utils/run.pl")), "--gpu", "1", "inner", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert launch("run.pl", "--gpu", "2", "outer", *inner, cwd=tmp_path, env=two_gpus) == (0, "")
    assert output(tmp_path / "inner") == ["0"]


@pytest.mark.parametrize(("option", "seen"), [(["--gpu", "0"], ""), ([], "0,1")])
def test_only_gpu_0_hides_gpus(
    tmp_path: Path, two_gpus: dict[str, str], option: list[str], seen: str
) -> None:
    assert (
        launch("run.pl", *option, "log", "printenv", "CUDA_VISIBLE_DEVICES", cwd=tmp_path, env=two_gpus)[0]
        == 0
    )
    assert output(tmp_path / "log") == [seen]


def test_asking_for_gpus_that_are_not_there(tmp_path: Path, two_gpus: dict[str, str]) -> None:
    result = launch("run.pl", "--gpu", "3", "log", "true", cwd=tmp_path, env=two_gpus)
    assert result == (1, "run.pl: --gpu 3 was given but this machine shows only 2\n")
    none = {**two_gpus, "CUDA_VISIBLE_DEVICES": ""}
    status, errors = launch("run.pl", "--gpu", "1", "log", "true", cwd=tmp_path, env=none)
    assert status == 0
    assert "no GPU is visible" in errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_whole_tree_and_starts_nothing_more(
    tmp_path: Path, number: signal.Signals
) -> None:
    program(tmp_path, "stray", "trap 'touch saved; exit' TERM; touch ready; sleep 300 & wait")
    program(tmp_path, "task", "(setsid flock lock ./stray &); sleep 300")
    launcher = start("run.pl", "--max-jobs-run", "1", "JOB=1:2", "JOB.log", "./task", cwd=tmp_path)
    wait_for((tmp_path / "ready").exists)
    launcher.send_signal(number)
    assert finish(launcher) == (2, f"run.pl: stopped by {number.name}\n")
    assert not is_locked(tmp_path / "lock")
    assert (tmp_path / "saved").exists()
    assert "# Ended (code 143)" in (tmp_path / "1.log").read_text()
    assert not (tmp_path / "2.log").exists()


def test_tasks_do_not_outlive_a_killed_launcher(tmp_path: Path) -> None:
    program(tmp_path, "task", "trap '' TERM; (setsid flock lock sh -c 'touch ready; sleep 300' &); sleep 300")
    launcher = start("run.pl", "log", "./task", cwd=tmp_path)
    wait_for((tmp_path / "ready").exists)
    os.killpg(launcher.pid, signal.SIGKILL)
    finish(launcher)
    assert not is_locked(tmp_path / "lock")
    assert "# Ended (code 137)" in (tmp_path / "log").read_text()


def test_a_finished_task_leaves_nothing_behind(tmp_path: Path) -> None:
    program(
        tmp_path,
        "task",
        "flock lock sh -c 'touch ready; sleep 300' & until [ -e ready ]; do sleep 0.05; done",
    )
    assert launch("run.pl", "log", "./task", cwd=tmp_path) == (0, "")
    assert not is_locked(tmp_path / "lock")


def test_the_package_needs_only_an_old_python() -> None:
    for source in (*(ROOT / "detoxy/launch").glob("*.py"), ROOT / "detoxy/errors.py"):
        for node in ast.walk(ast.parse(source.read_text(), feature_version=(3, 8))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = node.names[0].name if isinstance(node, ast.Import) else str(node.module)
                ours = name.startswith(("detoxy.launch", "detoxy.errors"))
                assert ours or name.split(".")[0] in sys.stdlib_module_names
