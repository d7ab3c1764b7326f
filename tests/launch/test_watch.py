"""What a one-node cluster cannot show: a slow file server, long (simulated) waits and rarer states."""

import itertools
import os
from pathlib import Path

import pytest

from detoxy.launch.cluster import wait_for_logs
from detoxy.launch.grid_engine import GridEngineJob
from detoxy.launch.job_folder import JobFolder, forwarded
from detoxy.launch.request import parse
from detoxy.launch.scheduler import Phase, TaskState, Unreachable
from detoxy.launch.slurm import SlurmJob
from detoxy.launch.watch import Outcome, Watch
from tests.launch.support import program


class Scene(SlurmJob):
    """A job of one task, whose scheduler gives `answer` (None: it is down), under a clock of its own."""

    def __init__(self, tmp_path: Path) -> None:
        super().__init__("7")
        self.answer: dict[int, TaskState] | None = {1: TaskState(Phase.ACTIVE)}
        self.now = 0.0
        self.queries: list[float] = []
        self.said: list[str] = []
        self.folder = JobFolder(parse([str(tmp_path / "log"), "true"]), SlurmJob)
        self.watch = Watch(self, self.folder, range(1, 2), 75, self.said.append)

    def states(self) -> dict[int, TaskState]:
        self.queries.append(self.now)
        if self.answer is None:
            raise Unreachable("squeue failed")
        return self.answer

    def report(self, text: str) -> None:
        (self.folder.path / "1.status").write_text(text)

    def after(self, seconds: int) -> Outcome | None:
        for _ in range(seconds * 2):
            self.now += 0.5
            self.watch.look(self.now)
        return self.watch.outcomes.get(1)


@pytest.fixture
def scene(tmp_path: Path) -> Scene:
    return Scene(tmp_path)


@pytest.fixture
def clients(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path


def test_queries_back_off_yet_a_kill_is_seen_within_ten_seconds(scene: Scene) -> None:
    assert scene.after(300) is None
    gaps = [later - earlier for earlier, later in itertools.pairwise(scene.queries)]
    assert gaps == sorted(gaps)
    assert (gaps[0], gaps[-1]) == (1, 10)
    scene.answer = {1: TaskState(Phase.ENDED, "node lost")}
    assert scene.after(10) == Outcome(False, "node lost")


def test_a_report_brings_the_next_query_forward(scene: Scene) -> None:
    scene.after(300)
    scene.report("signalled 0")
    scene.answer = {1: TaskState(Phase.ENDED, "time limit")}
    assert scene.after(1) == Outcome(False, "time limit")


def test_an_outage_is_not_an_ending(scene: Scene) -> None:
    scene.answer = None
    assert scene.after(600) is None
    assert scene.said == ["squeue failed; still waiting for job 7"]
    assert scene.queries[-1] - scene.queries[-2] == 60
    scene.report("exited 0")
    assert scene.after(1) == Outcome(True)


def test_a_late_report_is_waited_for(scene: Scene) -> None:
    scene.answer = {}
    assert scene.after(60) is None
    scene.report("exited 0")
    assert scene.after(1) == Outcome(True)


def test_a_report_that_never_comes_is_a_failure(scene: Scene) -> None:
    scene.report("running")
    scene.answer = {}
    assert scene.after(90) == Outcome(False, "killed, or its node was lost")


def test_a_late_log_is_waited_for_but_not_for_ever(tmp_path: Path) -> None:
    log = tmp_path / "log"
    versions = iter(["", "# Running on a\n", "# Running on a\n# Finished at noon with status 0\n", "unread"])

    def pause(_seconds: float) -> None:
        log.write_text(next(versions))

    wait_for_logs([log], 75, pause)
    assert next(versions) == "unread"
    pauses: list[float] = []
    wait_for_logs([tmp_path / "absent"], 75, pauses.append)
    assert sum(pauses) == 75


def test_secrets_are_forwarded_only_by_name() -> None:
    sent = {"HF_HOME": "h", "HF_HUB_OFFLINE": "1", "DETOXY_EXPORT": "SWBD MY_KEY", "SWBD": "s", "MY_KEY": "k"}
    assert (
        forwarded({**sent, "HF_TOKEN": "t", "TMPDIR": "/x", "CUDA_VISIBLE_DEVICES": "3", "DETOXY_NODES": "2"})
        == sent
    )


def test_slurms_states(clients: Path) -> None:
    rows = [
        "CLUSTER: far",
        "1|OUT_OF_MEMORY|OutOfMemory",
        "2|PREEMPTED|None",
        "3|COMPLETING|None",
        "4|PENDING|launch failed requeued held",
        "5|PENDING|PartitionTimeLimit",
        "6|PENDING|user env retrieval failed requeued held",
        "7|REQUEUE_HOLD|None",
        "8|PENDING|QOSMaxGRESPerUser",
        "9|PENDING|Priority",
    ]
    program(clients, "squeue", f"[ $1 = --clusters=far ] && echo '{os.linesep.join(rows)}'")
    job = SlurmJob.from_receipt("Submitted batch job 12 on cluster far\n")
    assert job and job.states() == {
        1: TaskState(Phase.ENDED, "out of memory"),
        2: TaskState(Phase.ENDED, "pre-empted"),
        3: TaskState(Phase.ACTIVE),
        4: TaskState(Phase.STUCK, "cannot start (launch failed requeued held)"),
        5: TaskState(Phase.ACTIVE, "held up by PartitionTimeLimit"),
        6: TaskState(Phase.STUCK, "cannot start (user env retrieval failed requeued held)"),
        7: TaskState(Phase.ACTIVE, "held (REQUEUE_HOLD) until `scontrol release` frees it"),
        8: TaskState(Phase.ACTIVE, "held up by QOSMaxGRESPerUser"),
        9: TaskState(Phase.ACTIVE),
    }


def test_a_job_that_slurm_has_forgotten(clients: Path) -> None:
    program(clients, "squeue", "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
    assert SlurmJob("12").states() == {}


def test_grid_engines_states(clients: Path) -> None:
    def entry(job: int, state: str, tasks: str) -> str:
        fields = f"<JB_job_number>{job}</JB_job_number><state>{state}</state><tasks>{tasks}</tasks>"
        return f"<job_list>{fields}</job_list>"

    queue = f"<Queue-List><name>all.q@a</name><state>au</state>{entry(12, 'r', '1')}</Queue-List>"
    pending = entry(12, "qw", "2,5-9:4") + entry(123, "qw", "3")
    listing = f"<job_info><queue_info>{queue}</queue_info><job_info>{pending}</job_info></job_info>"
    program(clients, "qstat", f"echo '{listing}'")
    assert GridEngineJob("12").states() == {
        1: TaskState(Phase.ACTIVE, "on all.q@a, whose node does not answer"),
        **dict.fromkeys([2, 5, 9], TaskState(Phase.ACTIVE)),
    }


@pytest.mark.parametrize("listing", ["", "<job_info><queue_info>", "<comunication_error/>"])
def test_a_garbled_listing_is_not_an_empty_queue(clients: Path, listing: str) -> None:
    program(clients, "qstat", f"echo '{listing}'")
    with pytest.raises(Unreachable):
        GridEngineJob("12").states()


def test_terse_receipts() -> None:
    jobs = [
        SlurmJob.from_receipt("12\n"),
        GridEngineJob.from_receipt("12.1-4:1\n"),
        SlurmJob.from_receipt("no"),
    ]
    assert [job and job.id for job in jobs] == ["12", "12", None]
