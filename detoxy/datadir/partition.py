"""Assigning blocks of rows to splits: each split gets its share of each stratum.

A block, such as the rows of a sentence, is never divided. A group, such as a speaker's rows, is kept within
one split unless that costs too much balance.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from operator import itemgetter

# Rows, by the number of their cell or group.
Counts = list[tuple[int, int]]

# With few blocks the shares depend on luck, so the best of several tries is kept. With many, one will do.
_MOST_TRIES, _BLOCKS_TRIED = 200, 10000
# What balance is worth, where a row that stays with its group is worth 1. Labels end within about 1/40 of
# their share. Corpora count for so little that one with a single speaker is not divided for their sake.
_LABEL_WEIGHT, _CORPUS_WEIGHT = 20.0, 0.3
# The weight of the labels rises over the passes, so that large blocks can move while it is low.
_MOST_PASSES, _FEWEST_PASSES, _BLOCKS_MOVED = 12, 3, 500000
_LABELS = 2
# Fewer rows of a corpus and label in a split are not worth dividing a group for.
_TELLING = 10


@dataclass(frozen=True)
class SplitRows:
    """What the assignment knows of each row."""

    labels: Sequence[int]
    corpora: Sequence[Hashable]
    blocks: Sequence[int]
    groups: Sequence[int | None]
    # By block, the split that it must go to.
    pinned: dict[int, int]
    # Rows that are in a split already and count for no share: their group and that split.
    placed: Sequence[tuple[int, int]]


@dataclass(slots=True)
class _Unit:
    rows: list[int]
    cells: Counts
    groups: Counts
    pinned: int | None


class _Assignment:
    """One assignment of units to splits. The cells are the labels, and then each corpus by label."""

    def __init__(self, assigner: "_Assigner", units: list[_Unit], chance: random.Random) -> None:
        self.targets, self.sizes = assigner.targets, assigner.group_sizes
        self.choices = range(len(assigner.shares))
        # Roughly the largest first, so that the small ones even out what is left.
        self.units = sorted(units, key=lambda unit: (unit.pinned is None, -len(unit.rows) * chance.random()))
        self.splits: list[int | None] = [None] * len(units)
        self.held = [[0 for _ in self.choices] for _ in self.targets]
        self.members: dict[int, list[int]] = defaultdict(lambda: [0 for _ in self.choices])
        for group, split in assigner.rows.placed:
            self.members[group][split] += 1

    def _add(self, unit: _Unit, split: int, sign: int) -> None:
        for cell, count in unit.cells:
            self.held[cell][split] += sign * count
        for group, count in unit.groups:
            self.members[group][split] += sign * count

    def _best(self, unit: _Unit, weight: float, spread: bool) -> int:
        costs = [0.0 for _ in self.choices]
        for cell, count in unit.cells:
            scale = count * (weight if cell < _LABELS else _CORPUS_WEIGHT)
            held, targets, own = self.held[cell], self.targets[cell], 0 if spread else count
            for split in self.choices:
                costs[split] += scale * (2 * held[split] + own) / targets[split]
        if spread:
            return min(
                self.choices, key=lambda split: (costs[split], self.held[0][split] + self.held[1][split])
            )
        for group, count in unit.groups:
            members, pull = self.members[group], count / (self.sizes[group] - 1)
            for split in self.choices:
                costs[split] -= pull * members[split]
        return costs.index(min(costs))

    def sweep(self, weight: float, spread: bool = False) -> "_Assignment":
        """Move each unit in turn to where it costs least or, to `spread` them, to the emptiest split."""
        for at, unit in enumerate(self.units):
            if (split := self.splits[at]) is not None:
                self._add(unit, split, -1)
            split = self.splits[at] = self._best(unit, weight, spread) if unit.pinned is None else unit.pinned
            self._add(unit, split, 1)
        return self

    def cost(self) -> tuple[int, int, float]:
        """An empty split is the worst, and then a split that lacks a label."""
        empty = sum(not self.held[0][split] + self.held[1][split] for split in self.choices)
        lacking = sum(not count for cell in self.held[:_LABELS] for count in cell)
        imbalance = sum(
            (_LABEL_WEIGHT if cell < _LABELS else _CORPUS_WEIGHT) * (count - target) ** 2 / target
            for cell, (counts, targets) in enumerate(zip(self.held, self.targets, strict=True))
            for count, target in zip(counts, targets, strict=True)
        )
        return empty, lacking, imbalance + sum(sum(counts) - max(counts) for counts in self.members.values())

    def is_fair(self) -> bool:
        """Whether each split has two thirds of its share of each label. Three equal speakers pass too."""
        return not self.cost()[0] and all(
            count >= round(min(target * 2 / 3, sum(counts) * 0.3))
            for counts, targets in zip(self.held[:_LABELS], self.targets, strict=False)
            for count, target in zip(counts, targets, strict=True)
        )

    def by_row(self) -> list[int]:
        splits = [0] * sum(len(unit.rows) for unit in self.units)
        for unit, split in zip(self.units, self.splits, strict=True):
            for row in unit.rows:
                splits[row] = split or 0
        return splits


class _Assigner:
    def __init__(self, rows: SplitRows, shares: Sequence[float], seed: int) -> None:
        self.rows, self.chance = rows, random.Random(seed)
        self.shares = [share / sum(shares) for share in shares]
        strata: dict[Hashable, int] = {}
        pairs = zip(rows.corpora, rows.labels, strict=True)
        self.strata = [strata.setdefault(pair, _LABELS + len(strata)) for pair in pairs]
        totals = Counter(rows.labels) + Counter(self.strata)
        self.targets = [
            [max(totals[cell], 1) * share for share in self.shares] for cell in range(_LABELS + len(strata))
        ]
        self.group_sizes = Counter(group for group in rows.groups if group is not None)
        self.group_sizes.update(map(itemgetter(0), rows.placed))

    def units(self, keys: Sequence[Hashable]) -> list[_Unit]:
        members: dict[Hashable, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            members[key].append(row)
        return [self._unit(rows) for rows in members.values()]

    def _unit(self, members: list[int]) -> _Unit:
        cells: dict[int, int] = {}
        groups: dict[int, int] = {}
        rows, pinned = self.rows, None
        for row in members:
            for cell in (rows.labels[row], self.strata[row]):
                cells[cell] = cells.get(cell, 0) + 1
            if (group := rows.groups[row]) is not None:
                groups[group] = groups.get(group, 0) + 1
            pinned = rows.pinned.get(rows.blocks[row], pinned)
        shared = [(group, count) for group, count in groups.items() if count < self.group_sizes[group]]
        return _Unit(members, list(cells.items()), shared, pinned)

    def assign(self, units: list[_Unit]) -> _Assignment:
        if len(units) > _BLOCKS_TRIED:
            return _Assignment(self, units, self.chance).sweep(_LABEL_WEIGHT)
        count = max(min(_BLOCKS_TRIED // len(units), _MOST_TRIES), 2)
        tries = (
            _Assignment(self, units, self.chance).sweep(_LABEL_WEIGHT, at % 2 == 0) for at in range(count)
        )
        return min(tries, key=_Assignment.cost)

    def _stuck(self, components: Sequence[int]) -> set[int]:
        pairs = zip(components, self.rows.blocks, strict=True)
        return {component for component, block in pairs if block in self.rows.pinned}

    def swallows_a_stratum(self, components: Sequence[int]) -> bool:
        """Whether one component takes so much of a corpus's label that some split would get too little.

        That is put up with if it has too few groups to go round, as a corpus of one speaker has.
        """
        totals, stuck = Counter(self.strata), self._stuck(components)
        cells = list(zip(components, self.strata, strict=True))
        groups = Counter(cell for cell, _ in set(zip(cells, self.rows.groups, strict=True)))
        return any(
            count > totals[stratum] * (0.3 if component in stuck else 0.8)
            and count * min(self.shares) > _TELLING
            and groups[component, stratum] >= len(self.shares)
            for (component, stratum), count in Counter(cells).items()
        )

    def cut(self, components: Sequence[int]) -> _Assignment:
        """Divide the large components, through as few groups as can be found."""
        rows, small = self.rows, len(components) * min(self.shares) / 4
        sizes = Counter(components)
        # A group's blocks that no other group has a part in move as one.
        owners: dict[int, int | None] = {}
        for block, group in zip(rows.blocks, rows.groups, strict=True):
            owned = group is not None and self.group_sizes[group] <= small and block not in rows.pinned
            owners[block] = group if owned and owners.get(block, group) == group else None
        stuck = self._stuck(components)
        units = self.units(
            [
                (0, component)
                if sizes[component] <= small and component not in stuck
                else ((1, block) if owners[block] is None else (2, owners[block]))
                for component, block in zip(components, rows.blocks, strict=True)
            ]
        )
        assignment = _Assignment(self, units, self.chance)
        passes = max(min(_BLOCKS_MOVED // len(units), _MOST_PASSES), _FEWEST_PASSES)
        for at in range(passes):
            assignment.sweep(_LABEL_WEIGHT ** (at / (passes - 1)))
        # A few rows can all pull one way, and leave a split with nothing.
        return (
            assignment
            if assignment.is_fair()
            else min(assignment, self.assign(self.units(rows.blocks)), key=_Assignment.cost)
        )


def _components(blocks: Sequence[int], groups: Sequence[int | None]) -> list[int]:
    """For each row, a number that it shares with all that a chain of blocks and groups links it to."""
    parents = list(range(max(blocks) + 1))

    def root(block: int) -> int:
        while parents[block] != block:
            parents[block] = parents[parents[block]]
            block = parents[block]
        return block

    first: dict[int, int] = {}
    for block, group in zip(blocks, groups, strict=True):
        if group is not None:
            parents[root(block)] = root(first.setdefault(group, block))
    return [root(block) for block in blocks]


def partition(rows: SplitRows, shares: Sequence[float], seed: int) -> list[int]:
    """The split of each row, as an index into `shares`."""
    assigner, components = _Assigner(rows, shares, seed), _components(rows.blocks, rows.groups)
    ungrouped = len(set(components)) == len(set(rows.blocks))
    if ungrouped or not assigner.swallows_a_stratum(components):
        whole = assigner.assign(assigner.units(components))
        if ungrouped or whole.is_fair():
            return whole.by_row()
        del whole
    return assigner.cut(components).by_row()


def whole_groups(
    labels: Sequence[int], groups: Sequence[int | None], splits: Sequence[int], shares: Sequence[float]
) -> dict[int, int]:
    """One split for each group, such that the rows which are already there keep near the shares."""
    choices = range(len(shares))
    counts: dict[int | None, list[list[int]]] = defaultdict(lambda: [[0, 0] for _ in choices])
    for label, group, split in zip(labels, groups, splits, strict=True):
        counts[group][split][label] += 1
    kept = counts.pop(None, [[0, 0] for _ in choices])
    chosen: dict[int, int] = {}

    def add(group: int, split: int, sign: int) -> None:
        chosen[group] = split
        kept[split] = [
            before + sign * more for before, more in zip(kept[split], counts[group][split], strict=True)
        ]

    def fullness(split: int, label: int) -> float:
        return kept[split][label] / shares[split] * sum(shares) / max(sum(each[label] for each in kept), 1)

    for group, table in counts.items():
        assert group is not None
        add(group, max(choices, key=lambda split: sum(table[split])), 1)
    # For each split and label, the groups that could bring it rows, with the cheapest last.
    offers = {
        (split, label): sorted(
            (counts[group][split][label] / sum(counts[group][now]), group)
            for group, now in chosen.items()
            if now != split and counts[group][split][label]
        )
        for split in choices
        for label in range(_LABELS)
    }
    while wanting := [cell for cell, listed in offers.items() if listed and fullness(*cell) < 0.85]:
        split, label = min(wanting, key=lambda cell: fullness(*cell))
        group, need = offers[split, label].pop()[1], fullness(split, label)
        before = chosen[group]
        add(group, before, -1)
        # Nothing is gained if the split that gives it up is then the poorer.
        add(group, split if fullness(before, label) > need else before, 1)
    return chosen
