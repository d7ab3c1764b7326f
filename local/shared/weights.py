"""Where the starting weights that a profile names will be, and how large they are."""

from pathlib import Path

from detoxy.config.profile import SECTIONS
from detoxy.config.schema import Pretrain, Weights
from detoxy.config.typed import field_types, nearest
from detoxy.errors import UserError
from detoxy.models.weight_files import weight_files
from detoxy.recipe.context import Context

_BASE_GB = 0.38
# The weights' files of the models that the project names, for an estimate before they are fetched.
PUBLISHED_GB = {
    "FacebookAI/roberta-base": 0.50,
    "default": 0.44,
    "facebook/wav2vec2-base": 0.38,
    "facebook/wav2vec2-base-960h": 0.38,
    "facebook/wav2vec2-large-960h": 1.26,
    "facebook/wav2vec2-large-robust-ft-swbd-300h": 1.26,
    "google-bert/bert-base-uncased": 0.44,
    "jonatasgrosman/wav2vec2-large-xlsr-53-english": 1.26,
    "nvidia/parakeet-ctc-0.6b": 2.44,
    "openai/whisper-base": 0.29,
    "openai/whisper-base.en": 0.29,
    "openai/whisper-tiny": 0.15,
    "unitary/toxic-bert": 0.44,
    "unitary/unbiased-toxic-roberta": 0.50,
}


def weights(context: Context, name: str) -> Path:
    """The transformers folder for a hub name, a path or `pretrain_<size>`."""
    if name.startswith("pretrain_"):
        if name not in (known := [f"pretrain_{size}" for size in context.profile.pretrain]):
            raise UserError(f"the profile has no {name}; {nearest(name, known)}")
        return context.layout.model(name)
    source = Path(name)
    return source if source.is_absolute() and source.is_dir() else context.layout.published(name)


def named_weights(context: Context) -> dict[str, Path]:
    """What stage 0 may have to fetch or convert: the value of each key of the type `Weights`."""
    names = (
        getattr(entry, key)
        for section, kind in SECTIONS.items()
        for entry in getattr(context.profile, section).values()
        for key, its_type in field_types(kind).items()
        if its_type in (Weights, Weights | None)
    )
    teacher = context.profile.teacher
    others = [context.profile.export.recogniser, *[teacher.model] * teacher.has_lessons]
    folders = {name: weights(context, name) for name in (*names, *others) if name}
    return {name: folder for name, folder in folders.items() if folder == context.layout.published(name)}


def recogniser(context: Context, domain: str) -> Path:
    config = context.profile.asr[domain]
    return context.layout.model(f"asr_{domain}") if config.train else weights(context, config.model)


def pretrained_gb(config: Pretrain) -> float:
    model = config.fairseq.get("model") or {}
    layers, width = model.get("encoder_layers", 12), model.get("encoder_embed_dim", 768)
    return _BASE_GB * layers / 12 * (width / 768) ** 2 if type(layers) is type(width) is int else _BASE_GB


def known_gb(context: Context, name: str) -> float | None:
    """None for a hub model that is neither fetched yet nor one of ours."""
    if name.startswith("pretrain_") and (
        config := context.profile.pretrain.get(name.removeprefix("pretrain_"))
    ):
        return pretrained_gb(config)
    files = [path for path in weight_files(weights(context, name)) or [Path(name)] if path.is_file()]
    return sum(path.stat().st_size for path in files) / 1e9 or PUBLISHED_GB.get(name.partition("@")[0])


def weights_gb(context: Context, name: str | None) -> float:
    """An unknown model counts as BASE."""
    return known_gb(context, name) or _BASE_GB if name else 0.0
