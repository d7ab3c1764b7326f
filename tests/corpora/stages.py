"""Runs the steps of stages 0 and 1 through their scripts, as run.sh would but in this process."""

import csv
import runpy
from pathlib import Path
from unittest import mock

import yaml

from detoxy.config.schema import Labels, Profile
from detoxy.config.typed import plain
from detoxy.files import gather_parts, remove, write_lines
from detoxy.recipe.context import Context
from detoxy.recipe.lines import read_lines
from detoxy.recipe.memo import forget
from detoxy.recipe.plan import declare
from detoxy.workdir import Layout

ROOT = Path(__file__).parents[2]


def make_context(folder, tables=None, corpora=None, speech=None, max_utts=None, **labels):
    profile = Profile(Labels(tables, **labels), speech or {})
    return Context(profile, Layout(folder / "my work"), folder, ROOT / "conf", corpora or {}, 1, max_utts)


def all_steps(context, stop_stage=1):
    forget()
    return declare(
        context, [line for line in read_lines([ROOT / "run.sh"]) if line.stage <= stop_stage]
    ).steps


def due_scripts(run):
    return {step.script for step, _ in run.due()}


def perform(step, layout, tasks=1):
    words = [*map(str, (*step.arguments, *step.options))]
    if step.settings:
        write_lines(layout.settings(step.name), [yaml.safe_dump(plain(step.settings))])
        words.insert(0, str(layout.settings(step.name)))
    for task in range(1, tasks + 1) if step.gather else [None]:
        with mock.patch("sys.argv", [step.name, *words, *(["--shard", f"{task}/{tasks}"] if task else [])]):
            runpy.run_path(str(step.line.script), run_name="__main__")


def run(context, *names, tasks=1):
    for name in names:
        step = all_steps(context)[name]
        assert step.obstacle is None
        for path in step.owned:
            remove(path)
        perform(step, context.layout, tasks)
        for target, parts in step.gather.items():
            gather_parts(parts, target)
        assert [path for path in step.outputs if not path.exists()] == []


def run_labelled(context, tasks=1):
    run(context, "prepare_text", "check_audio", "prepare_audio", tasks=tasks)


def read_tsv(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
