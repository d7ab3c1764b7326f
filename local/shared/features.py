"""What the classifiers of speech read."""

from pathlib import Path

from detoxy.config.schema import EndToEnd
from detoxy.datadir.categories import LABELS
from detoxy.models.design import design_of, listed_layers
from detoxy.recipe.context import Context
from local.shared.systems import is_chosen
from local.shared.training import indexes
from local.shared.weights import weights


def means_experiment(context: Context, model: str) -> str:
    """Where the means of a frozen encoder's layers go."""
    return f"means_{model if model.startswith('pretrain_') else weights(context, model).name}"


def label_files(context: Context) -> list[Path]:
    return [context.layout.data(name) / "utt2label" for name in ("train", "dev")]


def category_files(context: Context) -> list[Path]:
    return [context.layout.data(name) / LABELS for name in ("train", "dev")]


def means_folder(context: Context, config: EndToEnd) -> Path | None:
    """Where a linear layer on a frozen encoder finds its vectors."""
    if config.model and design_of(config).reads_means:
        return context.layout.exp(means_experiment(context, config.model))
    return None


def feature_files(context: Context, config: EndToEnd, sets: list[str]) -> list[Path]:
    if means := means_folder(context, config):
        return [*indexes(context, sets), *(means / name / "means" for name in sets)]
    design = design_of(config)
    if design.reads_means:
        return [context.layout.data(name) / "feats.scp" for name in sets]
    return [*indexes(context, sets), *[context.conf / "fbank.conf"] * (design.kind == "fbank")]


def cache_options(context: Context) -> list[str | Path]:
    return ["--cache-gb", str(context.profile.cache_gb)]


def layers_read(context: Context, model: str | None, chosen_only: bool = False) -> list[int]:
    """Those of a frozen `model` whose frames the profile's systems read. 0 is the last."""
    configs = (
        config
        for name, config in context.profile.e2e.items()
        if config.frozen and config.model == model and (is_chosen(context, name) or not chosen_only)
        if not design_of(config, f"e2e.{name}").reads_means
    )
    return sorted({layer for config in configs for layer in listed_layers(config.layer) or [0]})


def feature_options(context: Context, config: EndToEnd) -> list[str | Path]:
    if means := means_folder(context, config):
        return [*cache_options(context), "--means", means]
    spare = layers_read(context, config.model, chosen_only=True) if config.frozen else []
    return [*cache_options(context), *["--spare"] * bool(spare), *map(str, spare)]
