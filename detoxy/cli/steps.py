"""The engine's side of utils/steps.sh. This is not a command for users: see ./run.sh --help."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from pathlib import Path

from detoxy.cli.script import Parser, messages
from detoxy.corpora.registry import ROOTS
from detoxy.errors import UserError
from detoxy.launch.processes import end_with
from detoxy.recipe import lock
from detoxy.recipe.jobs import launcher_for
from detoxy.recipe.preview import preview
from detoxy.recipe.request import DOWNLOAD, Request
from detoxy.recipe.run import Run
from detoxy.recipe.session import Session
from detoxy.workdir import Layout

# The descriptors of the pipes from and to the shell.
_REQUESTS, _ANSWERS = 6, 7


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _parse() -> tuple[argparse.Namespace, Request]:
    parser = Parser(prog="run.sh", description=__doc__)
    parser.add_argument("--owner", type=int, required=True, help="the pid of run.sh")
    parser.add_argument("--cuda-cmd", required=True)
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--shell-file", type=_path, action="append", dest="shell_files")
    kinds: dict[Callable[[str], object], list[str]] = {
        str: ["program", "profile", "systems", "overrides", "tag", "seed", "cmd", "sweep", "redo"],
        _path: ["recipe", "workdir", "labels"],
        int: ["stage", "stop-stage", "max-utts", "nj", "ngpu", "nodes"],
    }
    for kind, names in kinds.items():
        for name in names:
            parser.add_argument(f"--{name}", type=kind, default=argparse.SUPPRESS)
    arguments = parser.parse_args()
    options = {k: v for k, v in vars(arguments).items() if k not in ("owner", "cuda_cmd", "dry_run")}
    corpora = {
        name: value if value == DOWNLOAD else str(_path(value))
        for name in ROOTS
        if (value := os.environ.get(name))
    }
    return arguments, Request(start=Path.cwd(), corpora=corpora, **options)


def _words() -> Iterator[str]:
    """What the shell sends, each word ended by a NUL."""
    rest = b""
    while block := os.read(_REQUESTS, 2**16):
        *words, rest = (rest + block).split(b"\0")
        yield from map(os.fsdecode, words)


def _answer(status: int) -> None:
    sys.stdout.flush()
    os.write(_ANSWERS, b"%d\n" % status)


def _serve(session: Session, exported: dict[str, str]) -> None:
    """A request is a count of words, those words, the shell's exported variables, and an empty word."""
    _answer(0)
    words = _words()
    for count in words:
        stage, cwd, launcher, script, *arguments = islice(words, int(count))
        before, exported = exported, dict(word.split("=", 1) for word in takewhile(bool, words))
        # Only the changes, since the engine has made some of its own, such as hiding a GPU that fails.
        os.environ.update({name: value for name, value in exported.items() if before.get(name) != value})
        for name in filter(str.isidentifier, before.keys() - exported.keys()):
            os.environ.pop(name, None)
        try:
            session.steps(launcher, script, arguments, int(stage), Path(cwd))
        except UserError as error:
            print(f"run.sh: {error}", file=sys.stderr)
            _answer(1)
        else:
            _answer(0)
    # The shell closes the pipe and signals at once, and the signal may come while Python is leaving.
    _ignore_signals()


def _ignore_signals() -> None:
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, lambda *_: None)


def _stop(*_: object) -> None:
    """Leave by an exception, so that jobs are cancelled. A second signal would cut that short."""
    _ignore_signals()
    raise KeyboardInterrupt


def main() -> None:
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) is not signal.SIG_IGN:
            signal.signal(name, _stop)
    with messages("run.sh"):
        arguments, request = _parse()
        if arguments.dry_run:
            run = Run(request)
            launcher = launcher_for(arguments.cuda_cmd, request, run.plan.context.profile.cluster)
            print(*preview(run, launcher), sep="\n")
            return
        end_with(arguments.owner)
        exported = dict(os.environ)
        # Before anything is read from the folder, which a dying run may still be changing.
        lock.take(Layout(request.workdir), arguments.owner)
        # The shell keeps this lock, so that it goes at once when the shell is killed.
        os.close(lock.RUN)
        _serve(Session(request, arguments.cuda_cmd), exported)


if __name__ == "__main__":
    main()
