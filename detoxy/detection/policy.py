"""A user's own rules for what is flagged, from a small YAML file."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detoxy.config.typed import Origin, convert, nearest, parse_yaml
from detoxy.datadir.classes import category_name
from detoxy.detection.phrases import spell
from detoxy.errors import UserError
from detoxy.text.saved import encoding_of
from detoxy.text.table import parse_share

# Some 50,000 phrases.
_LARGEST_MB, _MOST_WORDS = 1, 50


@dataclass(frozen=True)
class _Written:
    threshold: Any = None
    thresholds: dict[str, Any] = field(default_factory=dict)
    ban: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    flag: list[Any] = field(default_factory=list)
    allow: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Policy:
    # What messages call it.
    name: str = "the policy"
    # Of toxicity. None is the model's own.
    threshold: float | None = None
    # Categories that flag a segment by themselves, each above this score or, with None, the model's own.
    banned: Mapping[str, float | None] = field(default_factory=dict)
    ignored: Collection[str] = ()
    flagged: Collection[str] = ()
    allowed: Collection[str] = ()

    def check(self, categories: Collection[str]) -> None:
        for name in (*self.banned, *self.ignored):
            if name not in categories:
                raise UserError(
                    f"{self.name}: the model has no category '{name}'; {nearest(name, categories)}"
                )


def _share(value: Any, origin: Origin, key: str) -> float:
    try:
        if not isinstance(value, bool):
            return parse_share(str(value))
    except ValueError:
        pass
    raise origin.error(key, f"is {'empty' if value is None else value}; expected a number such as 0.8")


def _category(name: str) -> str:
    return ":".join(map(category_name, name.split(":")))


def _phrases(items: list[Any], origin: Origin, key: str) -> list[str]:
    for item in items:
        if type(item) not in (str, int):
            raise origin.error(key, f"has a phrase that YAML reads as {item!r}; put it in quotes")
        if not 0 < len(spell(str(item))) <= _MOST_WORDS or "*" in str(item).strip().removesuffix("*"):
            raise origin.error(key, f"has {item!r}; expected 1 to {_MOST_WORDS} words, and * only at the end")
    return [str(item).strip() for item in items]


def _policy(fields: Any, name: str) -> Policy:
    origin = Origin(name, Path())
    if isinstance(fields, Mapping):
        given = {str(key).lower(): value for key, value in fields.items() if value is not None}
        # `flag: noob, camper` is a list that lacks its brackets.
        fields = {
            key: value.split(",") if isinstance(value, str) and key != "threshold" else value
            for key, value in given.items()
        }
    written: _Written = convert(_Written, fields, origin)
    banned: dict[str, float | None] = dict.fromkeys(map(_category, written.ban))
    for key, value in written.thresholds.items():
        banned[_category(key)] = _share(value, origin, f"thresholds.{key}")
    ignored = list(map(_category, written.ignore))
    if both := banned.keys() & ignored:
        raise origin.error("ignore", f"has {min(both)}, which is also banned or has a threshold")
    flagged, allowed = _phrases(written.flag, origin, "flag"), _phrases(written.allow, origin, "allow")
    if both := {each.lower() for each in flagged} & {each.lower() for each in allowed}:
        raise origin.error("allow", f"has '{min(both)}', which is also under flag")
    threshold = None if written.threshold is None else _share(written.threshold, origin, "threshold")
    return Policy(name, threshold, banned, ignored, flagged, allowed)


# A file, what such a file would hold, or what was read from either.
PolicySource = str | os.PathLike[str] | Mapping[str, Any] | Policy | None


def read_policy(source: PolicySource) -> Policy:
    if isinstance(source, Policy):
        return source
    if source is None or isinstance(source, Mapping):
        return _policy(source or {}, Policy.name)
    try:
        with (path := Path(source)).open("rb") as stream:
            data = stream.read(_LARGEST_MB * 10**6 + 1)
    except OSError as error:
        raise UserError(f"the policy {source} cannot be read ({error.strerror})") from error
    if len(data) > _LARGEST_MB * 10**6:
        raise UserError(f"{path} is larger than {_LARGEST_MB} MB; expected a policy in YAML")
    if (fields := parse_yaml(data.decode(encoding_of(path, data)), str(path))) is None:
        raise UserError(f"{path} holds no rules; expected lines such as `ban: [profanity]`")
    return _policy(fields, str(path))
