"""Stage 4: greedy decoding of DUMP/<set>, into parts of OUT/<set>/text.

If the model is Parakeet, the layers in --keep are left in the cache for stage 5, from the same pass.
"""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.features import cache_options, layers_read
from local.shared.labelled import other_sets, usual_sets
from local.shared.speeds import audio_seconds, decoding_seconds
from local.shared.training import indexes
from local.shared.weights import recogniser, weights_gb

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    """The usual sets are decoded together. Any other has a step of its own, which runs if it is needed."""
    layout = context.layout
    groups = {"decode": usual_sets(context)} | {
        f"decode_{name}": [name] for name in ("train", *other_sets(context))
    }
    for domain, config in context.profile.asr.items():
        model, experiment = recogniser(context, domain), f"asr_{domain}"
        gigabytes = weights_gb(context, config.model)
        layers = [] if config.train else layers_read(context, config.model)
        keep: list[str | int | Path] = ["--keep", *layers, "--cache", layout.cache, *cache_options(context)]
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
                options=keep if layers else [],
                inputs=[model, *indexes(context, sets)],
                outputs=texts,
                owns=[text.parent for text in texts],
                gather={text: text.parent / "parts" for text in texts},
                on_demand=True,
                experiment=experiment,
                cpu_seconds=decoding_seconds(config.model, gigabytes, audio_seconds(context, sets)),
                resources=Resources(memory_gb=4, gpu=True),
            )


def main(
    model: Path,
    dump: Path,
    out: Path,
    sets: list[str],
    *,
    keep: list[int] = [],  # noqa: B006
    cache: Path | None = None,
    cache_gb: float = 0.0,
    language: str = "en",
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    from detoxy.detection.transcribe import transcribe_set
    from detoxy.models.asr import load_recogniser
    from detoxy.models.ctc import Recogniser, is_parakeet_ctc
    from detoxy.models.decoding import BatchDecoder
    from detoxy.models.device import choose_device
    from detoxy.models.frozen_layers import FrozenModel
    from detoxy.training.cache import FrameStore
    from detoxy.training.layer_cache import KeepingDecoder

    device = choose_device(precision, ngpu)
    decode: BatchDecoder
    if cache and is_parakeet_ctc(model):
        layers, store = FrozenModel(model, device, keep), FrameStore(cache, cache_gb)
        decode = KeepingDecoder(Recogniser(model, device, language), layers, store)
    else:
        decode = BatchDecoder(load_recogniser(model, device, language), device)
    for name in sets:
        transcribe_set(decode, dump / name, out / name / "parts", shard)


if __name__ == "__main__":
    script(main)
