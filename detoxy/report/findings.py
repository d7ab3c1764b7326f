"""The results in sentences. Every choice of a system or a layer is made on dev."""

from collections.abc import Iterator, Sequence
from typing import Any

from detoxy.datadir.split import is_held_out
from detoxy.evaluation.measure import Metrics
from detoxy.report.contents import SystemRow
from detoxy.report.paper import BEST_LAYER

LEVEL = 0.05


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


def findings(results: dict[str, Any], rows: Sequence[SystemRow]) -> Iterator[str]:
    systems, pairs = results["systems"], by_pair(results["comparisons"])
    test = results["audit"][results["test_set"]]
    firsts = [row for row in rows if row.repeats not in systems]

    def merit(name: str) -> tuple[float, float]:
        return systems[name]["dev"]["macro_f1"], systems[name]["dev"]["auc"] or 0.0

    def best(among: Sequence[SystemRow]) -> str | None:
        return max((row.name for row in among), key=merit, default=None)

    speech = [row for row in firsts if not row.system.startswith("gold_")]
    if leader := best(speech or firsts):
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
    direct, cascade = best([row for row in speech if not row.asr]), best([row for row in speech if row.asr])
    if direct and cascade:
        verdicts = _verdicts(pairs[direct, cascade], direct, cascade)
        yield f"The best end-to-end system on dev is {direct}, and the best cascade {cascade}. {verdicts}"
    yield from (probe["finding"] for probe in results["probes"].values())
