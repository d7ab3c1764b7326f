"""The results in sentences. Every choice of a system or a layer is made on dev."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from statistics import NormalDist
from typing import Any

from detoxy.datadir.split import is_held_out
from detoxy.evaluation.groups import is_remainder
from detoxy.evaluation.measure import Metrics
from detoxy.report.paper import BEST_LAYER

LEVEL = 0.05
_SPEECH = ("cascade", "end_to_end", "fusion")
_BY_GROUP = {"false_positive_rate": "false-positive rate", "recall": "recall", "wer": "WER"}


def p_value(value: float, letter: str = "p") -> str:
    return f"{letter} < 0.001" if value < 0.001 else f"{letter} = {value:.3f}"


def evidence(test: Metrics) -> str:
    ends = test["interval"]
    interval = f" [{ends[0]:+.3f}, {ends[1]:+.3f}]" if ends else ""
    return f"{test['difference']:+.3f}{interval}, {p_value(test['p'])}"


def relation(test: Metrics) -> str:
    """How the first of a paired test stands to the second."""
    return (
        "cannot be told from" if test["p"] >= LEVEL else "is above" if test["difference"] > 0 else "is below"
    )


def _verdicts(pair: Metrics, first: str, second: str) -> str:
    whole, unseen = pair["all"], pair["unseen"]
    if not whole:
        return f"No test row was scored by both {first} and {second}."
    said = f"On Test, {first} {relation(whole)} {second} ({evidence(whole)})"
    if unseen and unseen["n"] < whole["n"] and unseen["figure"] == whole["figure"]:
        said += f". On unseen sentences, it {relation(unseen)} {second} ({evidence(unseen)})"
    return f"{said}."


def _reversed(test: Metrics | None) -> Metrics | None:
    if test is None:
        return None
    ends = test["interval"] and [-test["interval"][1], -test["interval"][0]]
    return test | {"values": test["values"][::-1], "difference": 0 - test["difference"], "interval": ends}


def by_pair(comparisons: Sequence[Metrics]) -> dict[tuple[str, str], Metrics]:
    """Each paired test under its two names, in both orders."""
    pairs = {(pair["first"], pair["second"]): pair for pair in comparisons}
    return pairs | {
        (second, first): {rows: _reversed(pair[rows]) for rows in ("all", "unseen")}
        for (first, second), pair in pairs.items()
    }


def layer_claim(name: str, probe: Metrics) -> str:
    layers, best = probe["layers"], probe["best_on_dev"]
    said = f"In the probe called {name}, layer {best} of {layers[-1]} is best on dev."
    if BEST_LAYER not in layers:
        return f"{said} The encoder has no layer {BEST_LAYER}, so the paper's claim about it is not tested."
    tests = {pair["second"]: pair["all"] for pair in probe["comparisons"]}
    gaps = {layer: test["difference"] for layer, test in tests.items() if test["p"] < LEVEL}
    if any(gap < 0 for gap in gaps.values()):
        stance = "speaks against"
    elif layers[-1] in gaps:
        stance = "supports" if best == BEST_LAYER else "is consistent with"
    else:
        stance = "does not settle"
    reasons = " and ".join(f"{relation(test)} layer {layer}" for layer, test in tests.items())
    said += f" The probe {stance} the paper's claim that layer {BEST_LAYER} is best"
    return f"{said}: on Test, layer {BEST_LAYER} {reasons}." if reasons else f"{said}."


def layer_evidence(probe: Metrics) -> list[str]:
    return [
        _verdicts(pair, f"layer {pair['first']}", f"layer {pair['second']}") for pair in probe["comparisons"]
    ]


def ranked_on_dev(results: Mapping[str, Any], *kinds: str) -> list[str]:
    """The first seeds of the systems of some kinds, or of all: by macro-F1, and among equals by AUC."""
    systems, described = results["systems"], results["descriptions"]
    later = {
        name for first, seeds in results["seeds"].items() if first in systems for name in seeds["rows"][1:]
    }
    names = [
        name for name in systems if name not in later and (not kinds or described[name]["kind"] in kinds)
    ]
    return sorted(
        names, key=lambda name: [-(systems[name]["dev"][key] or 0.0) for key in ("macro_f1", "auc")]
    )


def leader_of(results: Mapping[str, Any]) -> str | None:
    """The speech system that is best on dev or, if there is none, the best text model."""
    return next(iter(ranked_on_dev(results, *_SPEECH) or ranked_on_dev(results)), None)


def leader_in_categories(results: Mapping[str, Any]) -> str | None:
    """The same, among the systems that score a category of Test."""
    ranked = [*ranked_on_dev(results, *_SPEECH), *ranked_on_dev(results)]
    return next(
        (name for name in ranked if "categories" in results["systems"][name][results["test_set"]]), None
    )


def _widest_gap(groups: Mapping[str, Metrics], key: str) -> tuple[str, str] | None:
    """The higher and the lower of the two groups that differ most surely, if that is beyond chance."""
    rated = {
        name: each for name, each in groups.items() if each.get(key) is not None and not is_remainder(name)
    }

    def sureness(pair: tuple[str, str]) -> float:
        """The gap, in lengths of its own 95 % interval's arm (Newcombe's)."""
        high, low = (rated[name] for name in pair)
        arm = math.hypot(high[key] - high["intervals"][key][0], low["intervals"][key][1] - low[key])
        return float((high[key] - low[key]) / arm) if arm else 0.0

    if not (pairs := list(permutations(rated, 2))):
        return None
    widest, quantile = max(pairs, key=sureness), NormalDist().inv_cdf
    # Bonferroni's bound, since among twenty groups some two always differ.
    return widest if sureness(widest) > quantile(LEVEL / len(pairs)) / quantile(0.025) else None


def _gaps(name: str, by_group: Metrics) -> Iterator[str]:
    for attribute, groups in by_group.items():
        gaps = [
            f"a {title} of " + " but ".join(f"{groups[group][key]:.3f} for {group}" for group in pair)
            for key, title in _BY_GROUP.items()
            if (pair := _widest_gap(groups, key))
        ]
        if gaps:
            yield f"By {attribute} on Test, {name} has {', and '.join(gaps)}."


def _unmeasured(results: dict[str, Any]) -> Iterator[str]:
    """Of the categories that the tables lack, as when a rare one falls wholly into train or into Test."""
    tests = [sets[results["test_set"]] for sets in results["systems"].values()]
    if names := sorted({name for each in tests for name in each.get("unlabelled_categories", ())}):
        yield f"Test has no labels for these categories, so they are not measured: {', '.join(names)}."
    scored = {name for each in tests for name in each.get("categories", ())}
    if names := sorted({name for each in tests for name in each.get("unscored_categories", ())} - scored):
        yield f"No system scores these categories of Test, so they are not measured: {', '.join(names)}."


def _against_the_cascade(results: dict[str, Any]) -> Iterator[str]:
    pairs, over_seeds = (by_pair(results.get(key, [])) for key in ("comparisons", "seed_comparisons"))
    for cascade in ranked_on_dev(results, "cascade")[:1]:
        for kind, title in (("end_to_end", "end-to-end system"), ("fusion", "fusion")):
            for name in ranked_on_dev(results, kind)[:1]:
                verdicts = _verdicts(pairs[name, cascade], name, cascade)
                yield f"The best {title} on dev is {name}, and the best cascade {cascade}. {verdicts}"
                if pair := over_seeds.get((name, cascade)):
                    yield f"By the mean over their seeds: {_verdicts(pair, name, cascade)}"


def findings(results: dict[str, Any]) -> Iterator[str]:
    systems = results["systems"]
    test = results["audit"][results["test_set"]]
    firsts, speech = ranked_on_dev(results), ranked_on_dev(results, *_SPEECH)
    if leader := leader_of(results):
        metrics = systems[leader][results["test_set"]]
        said = f"{leader} is the best {'speech ' * bool(speech)}system on dev. " if len(firsts) > 1 else ""
        said += f"{'It' if said else leader} has a macro-F1 of {metrics['macro_f1']:.3f} on Test"
        if test["seen"] and metrics["unseen"]["macro_f1"] is not None:
            unseen = metrics["unseen"]
            said += f" and {unseen['macro_f1']:.3f} on the sentences that are not in train"
            said += f" (AUC {metrics['auc']:.3f} and {unseen['auc']:.3f})"
        yield f"{said}."
    if test["seen"]:
        said = f"{test['seen']:,} of the {test['rows']:,} test rows have their sentence in train"
        if lookup := results["references"].get("lookup"):
            score = lookup[results["test_set"]]["macro_f1"]
            said += f". Looking the sentence up there, with no model, scores {score:.3f}"
        yield f"{said}."
    for name, counts in results["audit"].items():
        if is_held_out(name) and (copies := counts["audio_seen"]):
            yield f"{copies:,} of the {counts['rows']:,} rows of {name} have the same audio as one of train."
    yield from _unmeasured(results)
    if leader:
        yield from _gaps(leader, systems[leader][results["test_set"]].get("by_group", {}))
    yield from _against_the_cascade(results)
    yield from (probe["finding"] for probe in results["probes"].values())
