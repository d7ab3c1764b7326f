"""Dealing groups of rows to sets: each set gets its share of each stratum, and tied rows stay together.

A group is never divided. A tie, such as a speaker, is kept within one set unless that costs too much balance.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from operator import itemgetter

# Rows, by the number of their cell or tie.
Counts = list[tuple[int, int]]

# With few groups the shares depend on luck, so the best of several deals is kept. With many, one will do.
_MOST_DEALS, _GROUPS_DEALT = 200, 10000
# What balance is worth, where a row that stays with its tie is worth 1. Labels end within about 1/40 of their
# share. Corpora count for so little that one with a single speaker is not divided for their sake.
_LABEL_WEIGHT, _CORPUS_WEIGHT = 20.0, 0.3
# The weight of the labels rises over the passes, so that large groups can move while it is low.
_MOST_PASSES, _FEWEST_PASSES, _GROUPS_MOVED = 12, 3, 500000
_LABELS = 2
# Fewer rows of a corpus and label in a set are not worth dividing a tie for.
_TELLING = 10


@dataclass(frozen=True)
class Rows:
    """What the deal knows of each row."""

    labels: Sequence[int]
    corpora: Sequence[Hashable]
    groups: Sequence[int]
    ties: Sequence[int | None]
    # By group, the set that it must go to.
    pinned: dict[int, int]
    # Rows that are in a set already and count for no share: their tie and that set.
    placed: Sequence[tuple[int, int]]


@dataclass(slots=True)
class _Unit:
    rows: list[int]
    cells: Counts
    ties: Counts
    pinned: int | None


class _Deal:
    """One assignment of units to sets. The cells are the labels, and then each corpus by label."""

    def __init__(self, dealer: "_Dealer", units: list[_Unit], chance: random.Random) -> None:
        self.targets, self.sizes = dealer.targets, dealer.tie_sizes
        self.sets = range(len(dealer.shares))
        # Roughly the largest first, so that the small ones even out what is left.
        self.units = sorted(units, key=lambda unit: (unit.pinned is None, -len(unit.rows) * chance.random()))
        self.homes: list[int | None] = [None] * len(units)
        self.held = [[0 for _ in self.sets] for _ in self.targets]
        self.tied: dict[int, list[int]] = defaultdict(lambda: [0 for _ in self.sets])
        for tie, home in dealer.rows.placed:
            self.tied[tie][home] += 1

    def _add(self, unit: _Unit, home: int, sign: int) -> None:
        for cell, count in unit.cells:
            self.held[cell][home] += sign * count
        for tie, count in unit.ties:
            self.tied[tie][home] += sign * count

    def _best(self, unit: _Unit, weight: float, spread: bool) -> int:
        costs = [0.0 for _ in self.sets]
        for cell, count in unit.cells:
            scale = count * (weight if cell < _LABELS else _CORPUS_WEIGHT)
            held, targets, own = self.held[cell], self.targets[cell], 0 if spread else count
            for home in self.sets:
                costs[home] += scale * (2 * held[home] + own) / targets[home]
        if spread:
            return min(self.sets, key=lambda home: (costs[home], self.held[0][home] + self.held[1][home]))
        for tie, count in unit.ties:
            tied, pull = self.tied[tie], count / (self.sizes[tie] - 1)
            for home in self.sets:
                costs[home] -= pull * tied[home]
        return costs.index(min(costs))

    def sweep(self, weight: float, spread: bool = False) -> "_Deal":
        """Move each unit in turn to where it costs least or, to `spread` them, to the emptiest set."""
        for at, unit in enumerate(self.units):
            if (home := self.homes[at]) is not None:
                self._add(unit, home, -1)
            home = self.homes[at] = self._best(unit, weight, spread) if unit.pinned is None else unit.pinned
            self._add(unit, home, 1)
        return self

    def cost(self) -> tuple[int, int, float]:
        """An empty set is the worst, and then a set that lacks a label."""
        empty = sum(not self.held[0][home] + self.held[1][home] for home in self.sets)
        lacking = sum(not count for cell in self.held[:_LABELS] for count in cell)
        imbalance = sum(
            (_LABEL_WEIGHT if cell < _LABELS else _CORPUS_WEIGHT) * (count - target) ** 2 / target
            for cell, (counts, targets) in enumerate(zip(self.held, self.targets, strict=True))
            for count, target in zip(counts, targets, strict=True)
        )
        return empty, lacking, imbalance + sum(sum(counts) - max(counts) for counts in self.tied.values())

    def is_fair(self) -> bool:
        """Whether each set has two thirds of its share of each label. Three equal speakers pass too."""
        return not self.cost()[0] and all(
            count >= round(min(target * 2 / 3, sum(counts) * 0.3))
            for counts, targets in zip(self.held[:_LABELS], self.targets, strict=False)
            for count, target in zip(counts, targets, strict=True)
        )

    def by_row(self) -> list[int]:
        homes = [0] * sum(len(unit.rows) for unit in self.units)
        for unit, home in zip(self.units, self.homes, strict=True):
            for row in unit.rows:
                homes[row] = home or 0
        return homes


class _Dealer:
    def __init__(self, rows: Rows, shares: Sequence[float], seed: int) -> None:
        self.rows, self.chance = rows, random.Random(seed)
        self.shares = [share / sum(shares) for share in shares]
        strata: dict[Hashable, int] = {}
        pairs = zip(rows.corpora, rows.labels, strict=True)
        self.strata = [strata.setdefault(pair, _LABELS + len(strata)) for pair in pairs]
        totals = Counter(rows.labels) + Counter(self.strata)
        self.targets = [
            [max(totals[cell], 1) * share for share in self.shares] for cell in range(_LABELS + len(strata))
        ]
        self.tie_sizes = Counter(tie for tie in rows.ties if tie is not None)
        self.tie_sizes.update(map(itemgetter(0), rows.placed))

    def units(self, keys: Sequence[Hashable]) -> list[_Unit]:
        members: dict[Hashable, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            members[key].append(row)
        return [self._unit(rows) for rows in members.values()]

    def _unit(self, members: list[int]) -> _Unit:
        cells: dict[int, int] = {}
        ties: dict[int, int] = {}
        rows, pinned = self.rows, None
        for row in members:
            for cell in (rows.labels[row], self.strata[row]):
                cells[cell] = cells.get(cell, 0) + 1
            if (tie := rows.ties[row]) is not None:
                ties[tie] = ties.get(tie, 0) + 1
            pinned = rows.pinned.get(rows.groups[row], pinned)
        shared = [(tie, count) for tie, count in ties.items() if count < self.tie_sizes[tie]]
        return _Unit(members, list(cells.items()), shared, pinned)

    def deal(self, units: list[_Unit]) -> _Deal:
        if len(units) > _GROUPS_DEALT:
            return _Deal(self, units, self.chance).sweep(_LABEL_WEIGHT)
        count = max(min(_GROUPS_DEALT // len(units), _MOST_DEALS), 2)
        deals = (_Deal(self, units, self.chance).sweep(_LABEL_WEIGHT, at % 2 == 0) for at in range(count))
        return min(deals, key=_Deal.cost)

    def _stuck(self, components: Sequence[int]) -> set[int]:
        pairs = zip(components, self.rows.groups, strict=True)
        return {component for component, group in pairs if group in self.rows.pinned}

    def swallows_a_stratum(self, components: Sequence[int]) -> bool:
        """Whether one component takes so much of a corpus's label that some set would get too little.

        That is put up with if it has too few ties to go round, as a corpus of one speaker has.
        """
        totals, stuck = Counter(self.strata), self._stuck(components)
        cells = list(zip(components, self.strata, strict=True))
        ties = Counter(cell for cell, _ in set(zip(cells, self.rows.ties, strict=True)))
        return any(
            count > totals[stratum] * (0.3 if component in stuck else 0.8)
            and count * min(self.shares) > _TELLING
            and ties[component, stratum] >= len(self.shares)
            for (component, stratum), count in Counter(cells).items()
        )

    def cut(self, components: Sequence[int]) -> _Deal:
        """Divide the large components, through as few ties as can be found."""
        rows, small = self.rows, len(components) * min(self.shares) / 4
        sizes = Counter(components)
        # A tie's groups that no other tie has a part in move as one.
        owners: dict[int, int | None] = {}
        for group, tie in zip(rows.groups, rows.ties, strict=True):
            owned = tie is not None and self.tie_sizes[tie] <= small and group not in rows.pinned
            owners[group] = tie if owned and owners.get(group, tie) == tie else None
        stuck = self._stuck(components)
        units = self.units(
            [
                (0, component)
                if sizes[component] <= small and component not in stuck
                else ((1, group) if owners[group] is None else (2, owners[group]))
                for component, group in zip(components, rows.groups, strict=True)
            ]
        )
        deal = _Deal(self, units, self.chance)
        passes = max(min(_GROUPS_MOVED // len(units), _MOST_PASSES), _FEWEST_PASSES)
        for at in range(passes):
            deal.sweep(_LABEL_WEIGHT ** (at / (passes - 1)))
        # A few rows can all pull one way, and leave a set with nothing.
        return deal if deal.is_fair() else min(deal, self.deal(self.units(rows.groups)), key=_Deal.cost)


def _components(groups: Sequence[int], ties: Sequence[int | None]) -> list[int]:
    """For each row, a number that it shares with all that a chain of groups and ties links it to."""
    parents = list(range(max(groups) + 1))

    def root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    first: dict[int, int] = {}
    for group, tie in zip(groups, ties, strict=True):
        if tie is not None:
            parents[root(group)] = root(first.setdefault(tie, group))
    return [root(group) for group in groups]


def partition(rows: Rows, shares: Sequence[float], seed: int) -> list[int]:
    """The set of each row, as an index into `shares`."""
    dealer, components = _Dealer(rows, shares, seed), _components(rows.groups, rows.ties)
    untied = len(set(components)) == len(set(rows.groups))
    if untied or not dealer.swallows_a_stratum(components):
        whole = dealer.deal(dealer.units(components))
        if untied or whole.is_fair():
            return whole.by_row()
        del whole
    return dealer.cut(components).by_row()


def settle(
    labels: Sequence[int], ties: Sequence[int | None], homes: Sequence[int], shares: Sequence[float]
) -> dict[int, int]:
    """One set for each tie, such that the rows which are already there keep near the shares."""
    sets = range(len(shares))
    counts: dict[int | None, list[list[int]]] = defaultdict(lambda: [[0, 0] for _ in sets])
    for label, tie, home in zip(labels, ties, homes, strict=True):
        counts[tie][home][label] += 1
    kept = counts.pop(None, [[0, 0] for _ in sets])
    chosen: dict[int, int] = {}

    def add(tie: int, home: int, sign: int) -> None:
        chosen[tie] = home
        kept[home] = [
            before + sign * more for before, more in zip(kept[home], counts[tie][home], strict=True)
        ]

    def fullness(home: int, label: int) -> float:
        return kept[home][label] / shares[home] * sum(shares) / max(sum(each[label] for each in kept), 1)

    for tie, table in counts.items():
        assert tie is not None
        add(tie, max(sets, key=lambda home: sum(table[home])), 1)
    # For each set and label, the ties that could bring it rows, with the cheapest last.
    offers = {
        (home, label): sorted(
            (counts[tie][home][label] / sum(counts[tie][now]), tie)
            for tie, now in chosen.items()
            if now != home and counts[tie][home][label]
        )
        for home in sets
        for label in range(_LABELS)
    }
    while wanting := [cell for cell, listed in offers.items() if listed and fullness(*cell) < 0.85]:
        home, label = min(wanting, key=lambda cell: fullness(*cell))
        tie, need = offers[home, label].pop()[1], fullness(home, label)
        before = chosen[tie]
        add(tie, before, -1)
        # Nothing is gained if the set that gives it up is then the poorer.
        add(tie, home if fullness(before, label) > need else before, 1)
    return chosen
