"""What the steps that train a model have in common."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from detoxy.config.schema import Asr, EndToEnd, Pretrain, Resources, TextModel
from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.speeds import fairseq_seconds, training_seconds
from local.shared.weights import pretrained_gb, weights_gb

# Copies of the weights: a checkpoint has three or four, and fairseq keeps several checkpoints.
_COPIES, _FAIRSEQ_COPIES = 5, 13


def indexes(context: Context, sets: Iterable[str]) -> list[Path]:
    return [context.layout.dump(name) / "index" for name in sets]


def speech_sets(context: Context, names: Iterable[str | None], user: str) -> list[str]:
    used, known = [name for name in names if name], context.profile.speech
    for name in used:
        if name not in known:
            raise UserError(f"{user} uses the unknown speech set '{name}'; {nearest(name, known)}")
    return used


def fairseq_ranks(config: Pretrain | Asr) -> int:
    """How many shares an update can be cut into without changing it."""
    # A value that makes no sense is for the step itself to report.
    with suppress(AttributeError, TypeError, ValueError):
        published = (config.fairseq.get("distributed_training") or {}).get("distributed_world_size", 1)
        frequency = (config.fairseq.get("optimization") or {}).get("update_freq", 1)
        return max(int(published) * int(min(frequency) if isinstance(frequency, list) else frequency), 1)
    return 1


def training_step(
    context: Context,
    experiment: str,
    config: Pretrain | Asr | EndToEnd | TextModel,
    folders: list[Path],
    init: Path | None,
    inputs: list[Path],
    seed: int,
) -> Step:
    """For a script that takes SETTINGS FOLDERS... OUT [--init FOLDER] --seed N --precision P."""
    out = context.layout.exp(experiment)
    start: list[str | Path] = ["--init", init] if init else []
    gigabytes = pretrained_gb(config) if isinstance(config, Pretrain) else weights_gb(context, config.model)
    untitled = config if isinstance(config, Pretrain) else replace(config, title=None)
    return Step(
        f"train_{out.name}",
        [*folders, out, *start, "--seed", seed, *context.precision],
        inputs=[*inputs, *([init] if init else [])],
        outputs=[out / "model"],
        owns=[out],
        precious=True,
        # Keys that do not change the model are blanked here, so that they make nothing stale.
        settings=replace(untitled, resources=Resources()),
        on_demand=True,
        experiment=experiment,
        resources=config.resources,
        resumes=True,
        cpu_seconds=fairseq_seconds(gigabytes, config, fairseq_ranks(config))
        if isinstance(config, Pretrain | Asr)
        else training_seconds(context, config, seed),
        disk_gb=gigabytes * (_FAIRSEQ_COPIES if isinstance(config, Pretrain | Asr) else _COPIES),
    )
