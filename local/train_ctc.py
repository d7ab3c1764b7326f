"""Fine-tune the transformers folder INIT with CTC by fairseq, and leave the model in OUT/model."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config import typed
from detoxy.config.schema import Asr
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.training import fairseq_ranks, indexes, speech_sets, training_step
from local.shared.weights import weights

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout = context.layout
    for domain, config in context.profile.asr.items():
        if config.train:
            name, init = f"asr_{domain}", weights(context, config.model)
            sets = speech_sets(context, [*config.train, config.valid], name)
            inputs = [*indexes(context, sets), *(layout.data(each) / "text" for each in sets)]
            step = training_step(
                context, name, config, [layout.data_root, layout.dump_root], init, inputs, context.seed
            )
            yield replace(step, arguments=[*step.arguments, *context.language], ranks=fairseq_ranks(config))


def main(
    settings: Path,
    data_root: Path,
    dump_root: Path,
    out: Path,
    *,
    init: Path,
    language: str = "en",
    seed: int = 1,
    ngpu: int = 0,
    precision: str = "auto",
) -> None:
    from detoxy.wav2vec.ctc import train_ctc
    from detoxy.wav2vec.settings import RunOptions

    train_ctc(
        typed.load(Asr, settings),
        data_root,
        dump_root,
        out,
        init,
        RunOptions(seed, ngpu, precision),
        language,
    )


if __name__ == "__main__":
    script(main)
