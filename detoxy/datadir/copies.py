"""Sets of degraded copies of a labelled set's clips. A copy's id is `<kind>-<the clip's id>`."""

from collections.abc import Mapping

# Random copies of train, and some rows of test under each fixed condition.
AUGMENTED, CONDITIONS = "train_augmented", "test_conditions"
# The kinds of copy in the second.
KINDS = ("speed", "noise", "reverb", "telephone", "codec", "telephone_noise")


def copy_id(kind: str, original: str) -> str:
    return f"{kind}-{original}"


def original_id(name: str, key: str) -> str:
    """The labelled row that a clip of the set `name`, in training, stands for."""
    return key.partition("-")[2] if name == AUGMENTED else key


def original_set(name: str) -> str:
    return "train" if name == AUGMENTED else name


def by_kind(scores: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """Scores of copies, as those of the labelled rows under each kind."""
    kinds: dict[str, dict[str, float]] = {}
    for key, score in scores.items():
        kind, _, original = key.partition("-")
        kinds.setdefault(kind, {})[original] = score
    return kinds
