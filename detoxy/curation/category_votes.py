"""From votes on categories to each utterance's shares, and the agreement on each category."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

from detoxy.curation.categories import CategoryQuestion
from detoxy.curation.folder import Summary
from detoxy.curation.tally import Tally
from detoxy.datadir.categories import LABELS, MAJORITY, format_categories, read_categories
from detoxy.errors import UserError

Shares = dict[str, dict[str, float]]


def count_categories(
    tally: Tally, questions: Sequence[CategoryQuestion], labelled: Collection[str]
) -> tuple[Shares, Summary]:
    """The shares of the `labelled` utterances, and a summary. Votes come before a sheet's own share."""
    shares: Shares = {}
    rows, pairs = [], list[Summary]()
    for question in questions:
        for name in question.categories:
            values = tally.shares(name).tolist()
            for item, given in tally.given.items():
                if math.isnan(values[item]):
                    values[item] = given.get(name, math.nan)
            if all(map(math.isnan, values)):
                raise UserError(
                    f"nobody has answered on {question.name}; expected a label or column of that name, "
                    "or leave it out of --categories"
                )
            known = {
                key: values[item]
                for key, item in tally.numbers.items()
                if key in labelled and not math.isnan(values[item])
            }
            for key, share in known.items():
                shares.setdefault(key, {})[name] = share
            agreement = tally.agreement(name)
            positive = sum(share >= MAJORITY for share in known.values())
            kappas = {key: agreement[key] for key in ("kappa", "fleiss_kappa")}
            rows.append({"category": name, "labelled": len(known), "positive": positive, **kappas})
            pairs += ({"category": name, **pair} for pair in agreement["pairs"])
    return shares, {"categories": rows, "category_pairs": pairs} if questions else {}


def category_table(data: Path, voted: Shares) -> dict[str, str]:
    """utt2categories: what was voted on, and whatever else the corpus knew."""
    rows = read_categories(data / LABELS)
    for key, shares in voted.items():
        # All the classes of a label go together, or they would no longer add up to 1.
        replaced = {name.partition(":")[0] for name in shares}
        own = rows.get(key, {})
        rows[key] = {name: own[name] for name in own if name.partition(":")[0] not in replaced} | shares
    return {key: format_categories(dict(sorted(row.items()))) for key, row in rows.items() if row}
