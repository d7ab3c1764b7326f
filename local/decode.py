"""Stage 4: greedy decoding of DUMP/<set>, into parts of OUT/<set>/text."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import other_sets, usual_sets
from local.shared.speeds import audio_seconds, forward_seconds
from local.shared.training import indexes
from local.shared.weights import recogniser, weights_gb

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    """The usual sets are decoded together. Any other has a step of its own, which runs if it is needed."""
    layout = context.layout
    groups = {"decode": usual_sets(context)} | {
        f"decode_{name}": [name] for name in ("train", *other_sets(context))
    }
    for domain in context.profile.asr:
        model, experiment = recogniser(context, domain), f"asr_{domain}"
        gigabytes = weights_gb(context, context.profile.asr[domain].model)
        for prefix, sets in groups.items():
            texts = [layout.hypotheses(experiment, name) for name in sets]
            yield Step(
                f"{prefix}_{layout.name(experiment)}",
                [
                    model,
                    layout.dump_root,
                    layout.exp(experiment),
                    *sets,
                    *context.precision,
                    *context.language,
                ],
                inputs=[model, *indexes(context, sets)],
                outputs=texts,
                owns=[text.parent for text in texts],
                gather={text: text.parent / "parts" for text in texts},
                on_demand=True,
                experiment=experiment,
                cpu_seconds=forward_seconds(gigabytes, audio_seconds(context, sets)),
                resources=Resources(memory_gb=4, gpu=True),
            )


def main(
    model: Path,
    dump: Path,
    out: Path,
    sets: list[str],
    *,
    language: str = "en",
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    from detoxy.detection.transcribe import transcribe_set
    from detoxy.models.asr import load_recogniser
    from detoxy.models.decoding import BatchDecoder
    from detoxy.models.device import choose_device

    device = choose_device(precision, ngpu)
    decode = BatchDecoder(load_recogniser(model, device, language), device)
    for name in sets:
        transcribe_set(decode, dump / name, out / name / "parts", shard)


if __name__ == "__main__":
    script(main)
