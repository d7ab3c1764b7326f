"""Stage 6: train a classifier of text on TRAIN, and on what --heard made of its clips, into OUT/model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import TextModel
from detoxy.config.typed import load, nearest
from detoxy.datadir.copies import AUGMENTED
from detoxy.errors import UserError
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.systems import seeds, text_weights
from local.shared.training import training_step
from local.shared.weights import weights

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout = context.layout
    for name, config in context.profile.text.items():
        _check(context, name, config)
        start, trained = text_weights(context, config)
        if not trained:
            continue
        prefix = "civil_comments_" if config.train == "civil_comments" else ""
        folders = [layout.text(prefix + each) for each in ("train", "dev")]
        recognisers = [f"asr_{domain}" for domain in dict.fromkeys(config.heard_by)]
        sets = ["train", "dev", *[AUGMENTED] * config.augment]
        inputs = [folder / file for folder in folders for file in ("text", "utt2label")]
        inputs += (layout.hypotheses(asr, each) for asr in recognisers for each in sets)
        more: list[str | Path] = ["--heard", *map(layout.exp, recognisers)] if recognisers else []
        # Civil Comments is in English, whatever the profile's data is in.
        if config.train == "labelled":
            more += context.language
        for suffix, seed in seeds(context):
            step = training_step(
                context, f"text_{name}{suffix}", config, folders, weights(context, start), inputs, seed
            )
            yield replace(step, arguments=[*step.arguments, *more], ranks=config.training.batch_size)


def _check(context: Context, name: str, config: TextModel) -> None:
    for domain in config.heard_by:
        if domain not in context.profile.asr:
            raise UserError(f"text.{name}.heard_by has '{domain}'; {nearest(domain, context.profile.asr)}")
    if config.heard_by and config.train != "labelled":
        raise UserError(f"text.{name} has heard_by, which needs `train: labelled`")
    if config.augment and not config.heard_by:
        raise UserError(f"text.{name} has augment, which needs a recogniser in heard_by")


def main(
    settings: Path,
    train: Path,
    dev: Path,
    out: Path,
    *,
    init: Path,
    heard: list[Path] = [],  # noqa: B006
    language: str = "en",
    seed: int = 1,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    from detoxy.training.cascade import train_text
    from detoxy.training.ranks import run_on_devices
    from detoxy.training.sentences import TextSet

    sets = [TextSet(train, dev, language=language, recognisers=heard)]
    work = partial(train_text, load(TextModel, settings), sets, init, out, seed)
    run_on_devices(work, precision, ngpu)


if __name__ == "__main__":
    script(main)
