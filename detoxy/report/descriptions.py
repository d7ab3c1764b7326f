"""What a profile's models are, in words for a reader who has never seen the profile."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from detoxy.config.schema import LABELLED, Asr, EndToEnd, Profile, TextModel
from detoxy.models.design import listed_layers

REFERENCE = "Reference transcript"
_SIZES = {(12, 768): "BASE", (24, 1024): "LARGE"}
# An encoder that is narrower than this is for trying the recipe, and its results say nothing.
_TOY_WIDTH = 256
_SETS = {
    LABELLED: "train",
    "civil_comments": "Civil Comments",
    "civil_comments_categories": "Civil Comments",
    "convabuse": "ConvAbuse",
    "davidson": "Davidson's tweets",
    "toxic_spans": "Toxic Spans",
}
# Published names that papers spell in another way. Any other stays as it is.
_SPELLINGS = {
    r"wav2vec2-base\b-?": "wav2vec 2.0 BASE ",
    r"wav2vec2-large\b-?": "wav2vec 2.0 LARGE ",
    r"whisper-": "Whisper ",
    r"parakeet-ctc-": "Parakeet CTC ",
    r"default$": "DeToxy's default",
    r"bert-(base|large)-uncased$": r"BERT-\1",
    r"roberta-(base|large)$": r"RoBERTa-\1",
}


def _shape(profile: Profile, weights: str | None) -> tuple[int, int] | None:
    """The layers and width of an encoder that the recipe pre-trains."""
    if not (
        config := {f"pretrain_{size}": each for size, each in profile.pretrain.items()}.get(weights or "")
    ):
        return None
    model = config.fairseq.get("model")
    model = model if isinstance(model, dict) else {}
    return model.get("encoder_layers", 12), model.get("encoder_embed_dim", 768)


def _is_toy(profile: Profile, weights: str | None) -> bool:
    shape = _shape(profile, weights)
    return bool(shape and isinstance(shape[1], int) and shape[1] < _TOY_WIDTH)


def _weights(profile: Profile, weights: str) -> str:
    if _is_toy(profile, weights):
        return "Toy wav2vec 2.0"
    if shape := _shape(profile, weights):
        return f"Own wav2vec 2.0 {_SIZES.get(shape, f'{shape[0]}×{shape[1]}')}"
    # A report is passed on, so it names a folder of weights without saying where it lies.
    path = PurePath(weights)
    name = path.parent.name if path.name == "model" and path.is_absolute() else path.name.removesuffix(".pt")
    for pattern, spelling in _SPELLINGS.items():
        name = re.sub(f"^{pattern}", spelling, name).strip()
    return name


def _titled(
    profile: Profile, configs: Mapping[str, Asr | EndToEnd | TextModel], derived: Mapping[str, str]
) -> dict[str, str]:
    """A title of the user's comes first, but cannot hide a toy. Two that are alike get their names."""
    titles = {}
    for name, config in configs.items():
        title = " ".join((config.title or "").split()) or derived[name]
        titles[name] = title + " (toy)" * (_is_toy(profile, config.model) and "toy" not in title.lower())
    counts = Counter(titles.values())
    return {name: title + f" ({name})" * (counts[title] > 1) for name, title in titles.items()}


def recognisers(profile: Profile) -> dict[str, str]:
    derived = {
        name: _weights(profile, config.model) + f" (CTC: {', '.join(config.train)})" * bool(config.train)
        for name, config in profile.asr.items()
    }
    return _titled(profile, profile.asr, derived)


def _traits(profile: Profile, config: EndToEnd) -> Iterator[str]:
    if config.model:
        yield _weights(profile, config.model)
    elif not config.file:
        yield "Log-mel filter bank"
    if layers := listed_layers(config.layer):
        yield f"layer{'s' * (len(layers) > 1)} {' and '.join(map(str, layers))}"
    if config.model:
        yield "frozen" if config.frozen else "fine-tuned"
    if config.architecture:
        yield config.architecture
    if config.pooling != "mean":
        yield f"{config.pooling} pooling"
    if config.augment:
        yield "augmented"
    if config.taught:
        yield "taught"


def speech_classifiers(profile: Profile) -> dict[str, str]:
    derived = {name: ", ".join(_traits(profile, config)) for name, config in profile.e2e.items()}
    return _titled(profile, profile.e2e, derived)


def text_models(profile: Profile, starts: Mapping[str, tuple[str, bool]]) -> dict[str, str]:
    """`starts` has the weights that each model starts from, and whether it is trained."""
    derived = {}
    for name, config in profile.text.items():
        weights, trained = starts[name]
        derived[name] = _weights(profile, weights)
        if trained:
            derived[name] += ", adapted" if config.adapter else ", fine-tuned"
            if list(config.sets) != [LABELLED]:
                derived[name] += f" on {', '.join(_SETS.get(each, each) for each in config.sets)}"
    return _titled(profile, profile.text, derived)
