"""What run.sh asks the pipeline. This is not a command for users: see ./run.sh --help."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from detoxy.cli.script import Parser, messages
from detoxy.corpora.registry import ROOTS
from detoxy.errors import UserError
from detoxy.launch.processes import end_with
from detoxy.recipe import lock, stamps
from detoxy.recipe.corpus_roots import DOWNLOAD
from detoxy.recipe.execute import execute
from detoxy.recipe.jobs import Launcher
from detoxy.recipe.preview import preview
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from detoxy.recipe.status import note_command, store_request
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

log = logging.getLogger(__name__)


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _parse() -> tuple[argparse.Namespace, Request]:
    parser = Parser(prog="run.sh", description=__doc__)
    parser.add_argument("action", choices=["preview", "start", "run", "table"])
    parser.add_argument("launcher", nargs="?", default="run.pl")
    parser.add_argument("script", nargs="?", type=Path)
    parser.add_argument("--owner", type=int, required=True, help="the pid of run.sh")
    kinds: dict[Callable[[str], object], list[str]] = {
        str: ["program", "profile", "systems", "overrides", "tag", "seed", "cmd"],
        _path: ["recipe", "workdir", "labels"],
        int: ["stage", "stop-stage", "max-utts", "nj", "ngpu", "nodes"],
    }
    for kind, names in kinds.items():
        for name in names:
            parser.add_argument(f"--{name}", type=kind, default=argparse.SUPPRESS)
    arguments = parser.parse_args()
    options = {k: v for k, v in vars(arguments).items() if k not in ("action", "launcher", "script", "owner")}
    corpora = {
        name: value if value == DOWNLOAD else str(_path(value))
        for name in ROOTS
        if (value := os.environ.get(name))
    }
    return arguments, Request(start=Path.cwd(), corpora=corpora, **options)


def _due(run: Run) -> list[Step]:
    return [step for step, _ in run.due()]


def due_scripts(run: Run, due: list[Step] | None = None) -> set[str]:
    scripts = {step.script for step in (_due(run) if due is None else due)}
    # A corpus that arrives makes steps stale that do not wait for it, such as prepare_text.
    return {step.script for step in run.wanted()} if "fetch_corpus" in scripts else scripts


def _start(run: Run, launcher: Launcher) -> None:
    """Check that the run can go through, and print the scripts that have steps due."""
    run.records.claim(run.plan.steps.values())
    if problems := run.problems():
        raise UserError("\n".join(problems))
    for warning in run.warnings():
        log.warning("%s", warning)
    due = _due(run)
    launcher.check(due, run.layout)
    store_request(run.request, run.layout)
    stamps.keep(run.layout)
    if due:
        note_command(run.request, run.layout)
    print(*due_scripts(run, due))
    run.records.save_digests()


def _table(run: Run) -> None:
    from detoxy.report.summary import summarise
    from detoxy.report.tables import markdown

    if (contents := run.contents(finished_only=True)).rows:
        print("", *markdown(summarise(contents, run.layout.root)), "", sep="\n")


def main() -> None:
    # So that jobs are cancelled on the way out, as they are on Ctrl-C.
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) is not signal.SIG_IGN:
            signal.signal(name, lambda number, _: sys.exit(128 + number))
    with messages("run.sh"):
        arguments, request = _parse()
        end_with(arguments.owner)
        if arguments.action == "start":
            # Before anything is read from the folder, which a dying run may still be changing.
            lock.take(Layout(request.workdir), arguments.owner)
        elif arguments.action != "preview":
            stamps.recall(Layout(request.workdir))
        run = Run(request)
        launcher = Launcher(arguments.launcher, request, run.plan.context.profile.cluster)
        if arguments.action == "preview":
            print(*preview(run, launcher), sep="\n")
        elif arguments.action == "start":
            _start(run, launcher)
        elif arguments.action == "run":
            steps = [step for step in _due(run) if step.script == arguments.script.stem]
            execute(launcher.jobs(steps, run.layout), launcher, run.records, run.plan.needs)
            if arguments.script.stem == "dump_audio" and (leak := Run(request).leak()):
                raise UserError(leak)
        else:
            _table(run)


if __name__ == "__main__":
    main()
