"""Stage 6: run a classifier of text on TEXTS/<set>/text, into OUT/<set>/scores and categories."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.systems import cascades, scoring_steps

REVISION = 2


def declare(context: Context) -> Iterator[Step]:
    layout = context.layout
    for system in cascades(context):
        texts = layout.exp(f"asr_{system.asr}") if system.asr else layout.text_root
        for step, sets in scoring_steps(context, system, texts):
            inputs = [*step.inputs, *(texts / name / "text" for name in sets)]
            yield replace(step, arguments=[*step.arguments, *context.language], inputs=inputs)


def main(
    model: Path,
    texts: Path,
    out: Path,
    sets: list[str],
    *,
    language: str = "en",
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    from detoxy.models.device import choose_device
    from detoxy.training.cascade import score_cascade

    score_cascade(model, texts, sets, out, choose_device(precision, ngpu), language)


if __name__ == "__main__":
    script(main)
