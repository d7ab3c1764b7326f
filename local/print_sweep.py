"""Stage 6: print how each value of --sweep did on dev, and which is best. This is no job."""

import shlex
from collections.abc import Iterator
from statistics import fmean, stdev

from detoxy.files import write_lines
from detoxy.recipe.run import Progress
from detoxy.recipe.sweep import OWN_VALUE, Sweep
from local.shared.choosing import SweptSystem, swept_systems

REVISION = 1


def problems(progress: Progress) -> Iterator[str]:
    if progress.plan.variants and not (swept_systems(progress) or _recognisers(progress)):
        yield "--sweep changes none of the chosen systems or recognisers, so it has nothing to compare"


def show(progress: Progress) -> None:
    if not progress.plan.variants:
        return
    key, lines = Sweep.parse(progress.request.sweep).key, list[str]()
    for name, rates in ((each, _error_rates(progress, each)) for each in _recognisers(progress)):
        if rates:
            rows = {value: f"{rate:.3f}" for value, rate in rates.items()}
            lines += _table(name, key, ["Dev WER"], rows, min(rates, key=rates.__getitem__))
    for name, system in swept_systems(progress).items():
        if system.finished:
            rows = {value: _cells(system, value) for value in system.runs}
            lines += _table(
                name, key, ["Dev macro-F1", "Dev AUC", "Seeds", "Folder in exp/"], rows, system.best()
            )
    write_lines(progress.context.layout.sweep(key), lines)
    print(*lines, sep="\n")


def _recognisers(progress: Progress) -> list[str]:
    chosen = {step.name for step in progress.chosen}
    tagged = {name for context in progress.plan.variants.values() for name in context.layout.tagged}
    return sorted(name for name in tagged if f"wer_{name}" in chosen)


def _error_rates(progress: Progress, name: str) -> dict[str, float]:
    from detoxy.evaluation.wer import read_word_errors

    layouts = {value: context.layout for value, context in progress.plan.variants.items()}
    if any(f"wer_{layout.name(name)}" in progress.reasons for layout in layouts.values()):
        return {}
    errors = {
        value: read_word_errors(layout.word_errors(name)).get("dev") for value, layout in layouts.items()
    }
    return {value: each.rate for value, each in errors.items() if each and each.rate is not None}


def _cells(system: SweptSystem, value: str) -> str:
    metrics, runs = zip(*system.merits(value), strict=True), system.runs[value]
    cells = [f"{fmean(each):.3f}" + (f" ± {stdev(each):.3f}" if len(each) > 1 else "") for each in metrics]
    return " | ".join([*cells, str(len(runs)), runs[0].row.name])


def _table(name: str, key: str, headings: list[str], rows: dict[str, str], best: str) -> Iterator[str]:
    yield f"| {key} | {' | '.join(headings)} |"
    yield "|---" * (len(headings) + 1) + "|"
    yield from (f"| {value} | {cells} |" for value, cells in rows.items())
    choice = "the value that the profile has" if best == OWN_VALUE else shlex.quote(f"{key}={best}")
    yield from ("", f"Best on dev for {name}: {choice}", "")
