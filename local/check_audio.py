"""Decode each labelled clip, and note its length or why it cannot be read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.files import Shard
from detoxy.preparation.coverage import check_audio
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared import corpus_roots
from local.shared.labelled import SOURCES, candidate_folders, corpora_signature, is_synthetic, labelled_sets
from local.shared.own_inputs import OwnInputs, own_obstacles
from local.shared.speeds import READING_SPEED, audio_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    if is_synthetic(context):
        return
    folders, checks = candidate_folders(context), context.layout.checks
    parts = checks.with_suffix("")
    step = Step(
        "check_audio",
        [parts, *folders],
        inputs=folders,
        outputs=[checks],
        owns=[checks, parts],
        gather={checks: parts},
        on_demand=True,
        cpu_seconds=audio_seconds(context, labelled_sets(context)) / READING_SPEED,
        resources=Resources(memory_gb=1),
    )
    yield _of_corpora(context, step) if context.profile.labels.from_tables else _of_own_data(context, step)


def _of_own_data(context: Context, step: Step) -> Step:
    given, obstacle = OwnInputs.of(context), None
    if (silent := given.lacking("wav.scp")) and not any(own_obstacles(context)):
        lack = "has no wav.scp" if given.is_directory else "has no audio"
        examples = ",".join(f"gold_{name}" for name in context.profile.text) or "gold_db"
        obstacle = (
            f"{given.corpus or silent[0]} {lack}; choose systems that read only text: --systems {examples}"
        )
    signature, watch = given.stamps(given.every.values())
    return replace(step, signature=signature, watch=watch, obstacle=obstacle)


def _of_corpora(context: Context, step: Step) -> Step:
    named = [root for root in SOURCES.values() if corpus_roots.location(context, root)]
    obstacle = next(filter(None, (corpus_roots.obstacle(context, root) for root in named)), None)
    if not named:
        variables = ", ".join(root.variable for root in SOURCES.values())
        obstacle = (
            f"the labelled rows need audio, and none of {variables} "
            f"is set in {context.recipe / 'db.sh'}; docs/corpora.md says where to get them"
        )
    receipts = (path for root in named for path in corpus_roots.receipts(context, root))
    return replace(
        step, inputs=[*step.inputs, *receipts], signature=corpora_signature(context), obstacle=obstacle
    )


def main(parts: Path, candidates: list[Path], *, shard: Shard) -> None:
    from detoxy.audio.decode import measure

    check_audio(candidates, parts, shard, lambda _, source: measure(source))


if __name__ == "__main__":
    script(main)
