"""What a script's `declare` is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxy.config.schema import ENGLISH, Profile
from detoxy.workdir import Layout


# Compared by identity, so that it can be the key of a `memo`.
@dataclass(frozen=True, eq=False)
class Context:
    # With --labels and --overrides applied.
    profile: Profile
    layout: Layout
    # The recipe's folder, such as egs/detoxy, and the repository's conf/.
    recipe: Path
    conf: Path
    # The variables of db.sh that are set, as the user gave them.
    corpora: Mapping[str, str]
    seed: int = 1
    max_utts: int | None = None
    # The classifiers are trained again with each of these.
    further_seeds: Sequence[int] = ()
    # The names in --systems, in lower case. With none, all are run.
    systems: Sequence[str] = ()

    @property
    def language(self) -> list[str]:
        """The arguments that tell a script the language. English needs none."""
        return [] if self.profile.language == ENGLISH else ["--language", self.profile.language]

    @property
    def precision(self) -> list[str]:
        """The arguments that tell a script the precision."""
        return ["--precision", self.profile.precision]

    def most_rows(self, sets: Iterable[str]) -> dict[str, int]:
        """The cap of each labelled set that has one."""
        limits = {name: [self.max_utts, self.profile.labels.max_utts.get(name)] for name in sets}
        return {name: min(filter(None, both)) for name, both in limits.items() if any(both)}
