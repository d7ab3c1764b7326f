"""Pre-train wav2vec 2.0 with fairseq on sets under DUMP_ROOT, and leave the model in OUT/model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config import typed
from detoxy.config.schema import Pretrain
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.training import fairseq_ranks, indexes, speech_sets, training_step
from local.shared.weights import weights

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    for size, config in context.profile.pretrain.items():
        name, mixed = f"pretrain_{size}", [each for each, weight in config.mix.items() if weight]
        inputs = indexes(context, speech_sets(context, [*mixed, config.valid], name))
        init = weights(context, config.init) if config.init else None
        step = training_step(context, name, config, [context.layout.dump_root], init, inputs, context.seed)
        yield replace(step, systems=[name], on_demand=False, ranks=fairseq_ranks(config))


def main(
    settings: Path,
    dump_root: Path,
    out: Path,
    *,
    init: Path | None = None,
    seed: int = 1,
    ngpu: int = 0,
    precision: str = "auto",
) -> None:
    from detoxy.wav2vec.pretrain import pretrain
    from detoxy.wav2vec.settings import RunOptions

    pretrain(typed.load(Pretrain, settings), dump_root, out, init, RunOptions(seed, ngpu, precision))


if __name__ == "__main__":
    script(main)
