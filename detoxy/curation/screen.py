"""Screening corpora with a text classifier, and choosing what goes to annotation."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from detoxy.curation.folder import (
    Summary,
    claim,
    finish,
    full_table,
    optional_table,
    read_corpora,
    read_speakers,
    read_summary,
)
from detoxy.curation.model_runs import ModelOptions, run_model
from detoxy.datadir.subset import write_subset
from detoxy.errors import UserError
from detoxy.evaluation.scores import write_scores
from detoxy.preparation.sampling import draw

_FLAGGED = "utt2flagged"
_Z = 1.96


@dataclass(frozen=True)
class ScreeningRule:
    threshold: float = 0.5
    # The share of a corpus that must be flagged for it to be kept.
    min_flagged: float = 0.1
    # How many of the rows that are not flagged go on. None is all of them.
    rest: int | None = None
    seed: int = 1


def screen(data: Path, out: Path, model: str, rule: ScreeningRule, options: ModelOptions) -> Summary:
    texts = full_table(data, "text", str, read_speakers(data), "transcribe")
    claim(out, "screen", [data])
    distinct = sorted(set(texts.values()))
    by_text = dict(zip(distinct, run_model("toxicity", model, distinct, out, options), strict=True))
    write_scores(out / "scores", texts, map(by_text.__getitem__, texts.values()))
    flags = {key: int(by_text[text] > rule.threshold) for key, text in texts.items()}
    del texts, distinct, by_text

    corpus_of = read_corpora(data)
    rows, flagged = (
        Counter(map(corpus_of, flags)),
        Counter(corpus_of(key) for key, flag in flags.items() if flag),
    )
    shares = {name: flagged[name] / rows[name] for name in sorted(rows)}
    kept = {name for name, share in shares.items() if share >= rule.min_flagged}
    if not kept:
        best = max(shares, key=shares.__getitem__)
        raise UserError(
            f"no corpus has {rule.min_flagged:.1%} of its rows flagged; the most is {shares[best]:.1%}, "
            f"in {best}. Lower --min-flagged"
        )
    left_out = {key: "too little of its corpus is flagged" for key in flags if corpus_of(key) not in kept}
    rest = [key for key, flag in flags.items() if not flag and key not in left_out]
    if rule.rest is not None:
        drawn = set(heapq.nsmallest(rule.rest, rest, key=lambda key: draw(rule.seed, "rest", key)))
        left_out |= {key: "it is neither flagged nor drawn" for key in rest if key not in drawn}
    if not (chosen := flags.keys() - left_out.keys()):
        raise UserError("nothing is flagged, and --rest takes none of the others")
    write_subset([data], out, chosen, {_FLAGGED: flags})
    going = Counter(map(corpus_of, chosen))
    corpora = [
        {
            "corpus": name,
            "utterances": rows[name],
            "flagged": flagged[name],
            "share": share,
            "kept": name in kept,
            "to_annotate": going[name],
        }
        for name, share in shares.items()
    ]
    summary = {"corpora": corpora, "model": model, "not_flagged": len(rest), "to_annotate": len(chosen)}
    return finish(out, "screen", summary, left_out)


def estimate_missed(data: Path, labels: Mapping[str, int]) -> Summary | None:
    """The toxic rows that screening did not flag in the kept corpora, going by those that have labels."""
    if (rest := read_summary(data).get("not_flagged")) is None:
        return None
    flags = optional_table(data, _FLAGGED, int)
    counts = Counter((flags.get(key), label) for key, label in labels.items())
    toxic, found = counts[0, 1], counts[1, 1]
    if not (seen := toxic + counts[0, 0]):
        return None
    # Wilson's interval, narrowed as the sample nears the whole.
    z = _Z * math.sqrt((rest - seen) / max(rest - 1, 1))
    spread = z * math.sqrt(toxic * (seen - toxic) / seen + z**2 / 4)
    low, high = (rest * (toxic + z**2 / 2 + sign * spread) / (seen + z**2) for sign in (-1, 1))
    missed = rest * toxic / seen
    return {
        "not_flagged": rest,
        "labelled": seen,
        "toxic": toxic,
        "missed": round(missed),
        "missed_low": max(round(low), toxic),
        "missed_high": min(round(high), rest - counts[0, 0]),
        "recall": found / (found + missed) if found + missed else None,
    }
