"""Two Slurm nodes and one of Grid Engine for tests: Debian's daemons, in a scratch folder, on loopback.

Import the fixtures `slurm` and `grid_engine` into a test module or conftest.py, and start launchers with
`env=cluster.environment`. The stock files in conf/ work on both. Each starts once per test run.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

SLOTS = 4  # what a node claims, whatever the machine has
MEMORY_MB = 32000
GPUS = 8  # on each node; nothing stands behind them
# As src/doc/queue.dox defines them: GPUs are counted for each slot, and memory for each job.
KALDIS_RESOURCES = "gpu g INT <= YES YES 0 10000\nram_free ram_free MEMORY <= YES JOB 1G 0\n"
_GRID_ENGINE_DATA = Path("/usr/share/gridengine")
_GRID_ENGINE_TOOLS = Path("/usr/lib/gridengine")


def wait_for(condition: Callable[[], object], seconds: float = 90) -> None:
    """Poll until the condition holds. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.1)


class Cluster:
    """A running scheduler. `launcher` names its script in utils/, and `backend` its name in cmd.sh."""

    def __init__(self, launcher: str, backend: str, folder: Path) -> None:
        self.launcher = launcher
        self.backend = backend
        self.folder = folder
        self.variables = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "GLOO_SOCKET_IFNAME": "lo"}
        self.daemons: list[subprocess.Popen[bytes]] = []

    @property
    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH", "SGE_"))}
        return {**inherited, **self.variables}

    def run(self, *command: str | Path, check: bool = True) -> str:
        """Run a client such as `squeue` or `qdel` against this cluster and return its output."""
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=90)
        if check and result.returncode:
            raise RuntimeError(f"{command} failed: {result.stdout}{result.stderr}")
        return result.stdout

    def start(self, *command: str | Path) -> int:
        with (self.folder / "daemons.log").open("ab") as log:
            daemon = subprocess.Popen(
                command,
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.daemons.append(daemon)
        return daemon.pid

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Wait for a step of the start-up, and show the daemons' output if one of them dies instead."""
        wait_for(lambda: any(daemon.poll() is not None for daemon in self.daemons) or ready())
        if any(daemon.poll() is not None for daemon in self.daemons):
            raise RuntimeError(f"a daemon ended:\n{(self.folder / 'daemons.log').read_text()[-3000:]}")


@contextlib.contextmanager
def _cluster(launcher: str, backend: str, programs: list[str], packages: str) -> Iterator[Cluster]:
    missing = [name for name in programs if not shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")]
    if missing:
        pytest.skip(f"{', '.join(missing)} not found: install {packages}")
    if os.geteuid() != 0:
        pytest.skip("only root can start the scheduler's daemons")
    # Not under pytest's own folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix=f"detoxy-{backend}-") as folder:
        cluster = Cluster(launcher, backend, Path(folder))
        try:
            yield cluster
        finally:
            for daemon in reversed(cluster.daemons):
                daemon.kill()
                daemon.wait()


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


@pytest.fixture(scope="session")
def slurm() -> Iterator[Cluster]:
    programs = ["munged", "slurmctld", "slurmd", "sbatch"]
    with _cluster("slurm.pl", "slurm", programs, "slurmctld slurmd slurm-client munge") as cluster:
        folder, host = cluster.folder, socket.gethostname().partition(".")[0]
        controller_port, *node_ports = _free_ports(3)
        (folder / "slurm.conf").write_text(f"""\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=30
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=DEFAULT CPUs={SLOTS} RealMemory={MEMORY_MB} Gres=gpu:{GPUS}
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port={node_ports[0]}
NodeName=node2 NodeHostname={host} NodeAddr=127.0.0.1 Port={node_ports[1]}
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2
PartitionName=gpu Nodes=ALL State=UP
""")
        for number in range(GPUS):
            (folder / f"gpu{number}").symlink_to(os.devnull)  # Slurm wants a device
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")
        cluster.variables["SLURM_CONF"] = str(folder / "slurm.conf")
        key = folder / "munge.key"
        key.touch(mode=0o600)
        key.write_bytes(os.urandom(128))
        folder.chmod(0o755)  # munged wants its socket to be reachable by everyone
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        cluster.start("munged", "--foreground", f"--socket={folder}/munge.sock", *files)
        cluster.wait_until((folder / "munge.sock").exists)
        cluster.start("slurmctld", "-D", "-c")
        for node in ("node1", "node2"):
            cluster.start("slurmd", "-D", "-N", node)
        cluster.wait_until(lambda: cluster.run("sinfo", "-h", "-o", "%T", check=False).strip() == "idle")
        yield cluster
        cluster.run("scancel", "--user", "root")
        wait_for(lambda: not cluster.run("squeue", "-h"))


@pytest.fixture(scope="session")
def grid_engine() -> Iterator[Cluster]:
    programs = ["sge_qmaster", "sge_execd", "qsub", "unshare", "nsenter", "ip"]
    packages = "gridengine-master gridengine-exec gridengine-client iproute2"
    with _cluster("queue.pl", "sge", programs, packages) as cluster:
        enter = _isolate(cluster)
        _make_cell(cluster, enter)
        cluster.start(*enter, "sge_qmaster")
        cluster.wait_until(lambda: cluster.run("qconf", "-sh", check=False))
        _add_queues(cluster)
        cluster.start(*enter, "sge_execd")
        cluster.wait_until(lambda: "mem_free" in cluster.run("qconf", "-se", "localhost", check=False))
        amounts = f"ram_free={MEMORY_MB}M,gpu={GPUS}"
        cluster.run("qconf", "-mattr", "exechost", "complex_values", amounts, "localhost")
        yield cluster
        cluster.run("qdel", "-u", "root", check=False)
        wait_for(lambda: not cluster.run("qstat"))


def _isolate(cluster: Cluster) -> list[str]:
    """Give Grid Engine a network with only loopback, and put clients that enter it first on PATH.

    Its daemons cannot be told which address to listen on, and they take a client's word for who it is.
    Returns the prefix that runs a command inside.
    """
    probe = subprocess.run(["unshare", "--net", "--uts", "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"Grid Engine needs a private network namespace: {probe.stderr.strip()}")
    ready = cluster.folder / "isolated"
    set_up = 'ip link set lo up && hostname localhost && touch "$0" && exec sleep infinity'
    holder = cluster.start("unshare", "--net", "--uts", "sh", "-c", set_up, ready)
    cluster.wait_until(ready.exists)
    enter = ["nsenter", f"--target={holder}", "--net", "--uts"]
    clients = cluster.folder / "clients"
    clients.mkdir()
    for name in ("qsub", "qstat", "qdel", "qacct", "qconf", "qmod", "qhost", "qselect", "qrls"):
        (clients / name).write_text(f'#!/bin/sh\nexec {" ".join(enter)} {shutil.which(name)} "$@"\n')
        (clients / name).chmod(0o755)
    cluster.variables["PATH"] = f"{clients}:{cluster.variables['PATH']}"
    return enter


def _make_cell(cluster: Cluster, enter: list[str]) -> None:
    folder = cluster.folder
    common = folder / "default/common"
    for path in (common, folder / "spooldb", folder / "qmaster/job_scripts", folder / "execd"):
        path.mkdir(parents=True)
    # `qrsh -inherit` looks for its helper under SGE_ROOT.
    (folder / "utilbin").symlink_to("/var/lib/gridengine/utilbin")
    # SGE_ND keeps the daemons in the foreground.
    cluster.variables.update(
        SGE_ROOT=str(folder), SGE_CELL="default", SGE_QMASTER_PORT="6444", SGE_EXECD_PORT="6445", SGE_ND="1"
    )
    (common / "act_qmaster").write_text("localhost\n")
    (common / "bootstrap").write_text(
        _edited(
            (_GRID_ENGINE_DATA / "default-bootstrap").read_text(),
            admin_user="none",
            spooling_params=folder / "spooldb",
            qmaster_spool_dir=folder / "qmaster",
        )
    )
    (folder / "configuration").write_text(
        _edited(
            (_GRID_ENGINE_DATA / "default-configuration").read_text(),
            execd_spool_dir=folder / "execd",
            mailer="/bin/true",
            login_shells="none",
            min_uid=0,
            min_gid=0,
            load_report_time="00:00:02",
            reporting_params="accounting=true reporting=false accounting_flush_time=00:00:00",
        )
    )
    cluster.run(
        *enter, _GRID_ENGINE_TOOLS / "spoolinit", "berkeleydb", "libspoolb", folder / "spooldb", "init"
    )
    for kind, source in (
        ("configuration", folder / "configuration"),
        ("complexes", _GRID_ENGINE_DATA / "util/resources/centry"),
        ("usersets", _GRID_ENGINE_DATA / "util/resources/usersets"),
        ("managers", "root"),
    ):
        cluster.run(*enter, _GRID_ENGINE_TOOLS / "spooldefaults", kind, source)


def _add_queues(cluster: Cluster) -> None:
    def load(switch: str, text: str) -> None:
        (cluster.folder / "object").write_text(text)
        cluster.run("qconf", switch, cluster.folder / "object")

    cluster.run("qconf", "-as", "localhost")
    scheduler = cluster.run("qconf", "-ssconf")
    scheduler = _edited(scheduler, queue_sort_method="seqno")
    load("-Msconf", _edited(scheduler, schedule_interval="0:0:1", flush_submit_sec=1, flush_finish_sec=1))
    load("-Mc", cluster.run("qconf", "-sc") + KALDIS_RESOURCES)
    # A site's mpi has one slot on each host. Here the one host has to give them all.
    for name, starts_tasks in (("smp", "FALSE"), ("mpi", "TRUE")):
        load(
            "-Ap",
            f"pe_name {name}\nslots 9999\nuser_lists NONE\nxuser_lists NONE\nstart_proc_args NONE\n"
            f"stop_proc_args NONE\nallocation_rule $pe_slots\ncontrol_slaves {starts_tasks}\n"
            "job_is_first_task TRUE\nurgency_slots min\naccounting_summary FALSE\nqsort_args NONE\n",
        )
    queue = _edited(
        cluster.run("qconf", "-sq"),
        hostlist="localhost",
        pe_list="smp mpi",
        load_thresholds="NONE",
        rerun="TRUE",
    )
    load("-Aq", _edited(queue, qname="all.q", slots=SLOTS))
    # Other jobs go here only when all.q is full.
    load("-Aq", _edited(queue, qname="g.q", slots=GPUS, seq_no=1))


def _edited(text: str, **settings: object) -> str:
    for name, value in settings.items():
        text, count = re.subn(rf"^{name}\s.*$", f"{name} {value}", text, flags=re.MULTILINE)
        assert count == 1, f"no setting {name} in:\n{text}"
    return text
