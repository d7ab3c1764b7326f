"""What the classifiers of speech read."""

from pathlib import Path

from detoxy.config.schema import EndToEnd
from detoxy.recipe.context import Context
from local.shared.training import indexes
from local.shared.weights import weights


def means_experiment(context: Context, model: str) -> str:
    """Where the means of a frozen encoder's layers go."""
    return f"means_{model if model.startswith('pretrain_') else weights(context, model).name}"


def label_files(context: Context) -> list[Path]:
    return [context.layout.data(name) / "utt2label" for name in ("train", "dev")]


def feature_files(context: Context, config: EndToEnd, sets: list[str]) -> list[Path]:
    if not config.model:
        return [context.layout.data(name) / "feats.scp" for name in sets]
    means = context.layout.exp(means_experiment(context, config.model))
    return [*indexes(context, sets), *(means / name / "means" for name in sets if config.frozen)]


def cache_options(context: Context) -> list[str | Path]:
    return ["--cache", context.layout.cache, "--cache-gb", str(context.profile.cache_gb)]


def feature_options(context: Context, config: EndToEnd) -> list[str | Path]:
    if config.model and config.frozen:
        return [
            *cache_options(context),
            "--means",
            context.layout.exp(means_experiment(context, config.model)),
        ]
    return cache_options(context)
