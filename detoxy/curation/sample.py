"""Sampling as for DeToxy-B: every toxic utterance, and non-toxic ones for each, balanced by sentiment."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path

from detoxy.curation.folder import Summary, claim, finish, read_corpora, read_labels, read_speakers
from detoxy.curation.model_runs import ModelOptions
from detoxy.curation.sentiment import FROM_CORPUS, SENTIMENTS, SOURCES
from detoxy.curation.sentiment_choice import SentimentChoice, Sentiments
from detoxy.datadir.subset import write_subset
from detoxy.errors import UserError
from detoxy.preparation.sampling import draw

log = logging.getLogger(__name__)


def _queues(keys: Sequence[str], values: Mapping[str, str]) -> list[list[str]]:
    queues: dict[str | None, list[str]] = {name: [] for name in (*SENTIMENTS, None)}
    for key in keys:
        queues[values.get(key)].append(key)
    return list(queues.values())


def _balanced(pools: Mapping[str, list[str]], wanted: Mapping[str, int], sentiments: Sentiments) -> set[str]:
    """From each pool, the first of each sentiment in turn. Others make up for one that runs out.

    A model sees only as much of a pool as that takes, which does not change what is chosen.
    """
    reach = {name: 2 * count for name, count in wanted.items() if count}
    chosen: set[str] = set()
    while reach:
        sentiments.fill(key for name, end in reach.items() for key in pools[name][:end])
        for name, end in list(reach.items()):
            queues = _queues(pools[name][:end], sentiments.values)
            enough = queues[-1] or min(map(len, queues[:-1])) * len(SENTIMENTS) >= wanted[name]
            if enough or end >= len(pools[name]):
                chosen.update(
                    islice((key for turn in zip_longest(*queues) for key in turn if key), wanted[name])
                )
                del reach[name]
            else:
                reach[name] *= 2
    return chosen


def sample(
    data: Path, out: Path, ratio: float, seed: int, choice: SentimentChoice, options: ModelOptions
) -> Summary:
    """Each corpus gives its own non-toxic rows, so that a corpus's sound says nothing about the label."""
    labels, corpus_of = read_labels(data, read_speakers(data)), read_corpora(data)
    if not (toxic := [key for key, label in labels.items() if label]):
        raise UserError(f"{data} has no toxic utterance, so there is nothing to sample for")
    claim(out, "sample", [data])
    sentiments = Sentiments(data, out, choice, options)
    sentiments.fill(toxic)
    others = [key for key, label in labels.items() if not label]
    others.sort(key=lambda key: draw(seed, "sample", key))
    pools = defaultdict(list)
    for key in others:
        pools[corpus_of(key)].append(key)
    toxic_rows = Counter(map(corpus_of, toxic))
    wanted = {name: round(toxic_rows[name] * ratio) for name in sorted({*pools, *toxic_rows})}
    chosen = _balanced(pools, wanted, sentiments)
    if borrowed := sum(wanted.values()) - len(chosen):
        chosen |= _balanced({"": [key for key in others if key not in chosen]}, {"": borrowed}, sentiments)

    cells = Counter((corpus_of(key), sentiments.values.get(key)) for key in chosen)
    taken = Counter(map(corpus_of, chosen))
    corpora = [
        {"corpus": name, "toxic": toxic_rows[name], "wanted": count, "non_toxic": taken[name]}
        | {each: cells[name, each] for each in SENTIMENTS if choice.source != "none"}
        for name, count in wanted.items()
    ]
    shortfalls = [
        {"corpus": name, "of": kind, "short_by": short}
        for name, count in wanted.items()
        for kind, short in (
            ("non-toxic", count - taken[name]),
            *(
                (each, count // len(SENTIMENTS) - cells[name, each])
                for each in SENTIMENTS
                if choice.source != "none"
            ),
        )
        if short > 0
    ]
    if short := sum(wanted.values()) - len(chosen):
        log.warning("There are %d too few non-toxic utterances for %g to each toxic one", short, ratio)
    summary: Summary = {
        "corpora": corpora,
        "shortfalls": shortfalls,
        "toxic": len(toxic),
        "non_toxic": len(chosen),
    }
    left_out = {key: "it was not drawn" for key in others if key not in chosen}
    chosen.update(toxic)
    sources = {key: sentiments.sources[key] for key in chosen if key in sentiments.values}
    write_subset([data], out, chosen, {FROM_CORPUS: sentiments.values, SOURCES: sources})
    summary |= {"shortfall": short, "sentiment_from": dict(sorted(Counter(sources.values()).items()))}
    if "model" in summary["sentiment_from"]:
        summary["sentiment_model"] = choice.model
    return finish(out, "sample", summary, left_out)
