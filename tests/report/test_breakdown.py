"""Metrics by category and by group, against scikit-learn's and jiwer's."""

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from detoxy.datadir.categories import read_categories, write_categories
from detoxy.datadir.directory import write_table
from detoxy.report.benchmark import Benchmark
from detoxy.report.breakdown import Breakdown, as_columns
from detoxy.report.documents import results_latex, results_markdown
from detoxy.report.findings import _widest_gap
from detoxy.report.results import collect_all
from detoxy.report.sets import read_truth
from tests.report import folders
from tests.report.folders import CLASSES

SHARES, SCORES = (
    st.sampled_from([None, 0, 0, 0.33, 0.5, 1]),
    st.sampled_from([None, 0, 0.25, 0.5, 0.6, 0.75, 1]),
)
WORDS = st.lists(st.sampled_from(["you", "vile", "cat"]), max_size=4).map(" ".join)


def labelled(folder, labels, categories=(), **tables):
    ids = [f"u{at:02d}" for at in range(len(labels))]
    for name, values in {"utt2label": labels, **tables}.items():
        write_table(folder / name, zip(ids, values, strict=True))
    write_categories(folder / "utt2categories", dict(zip(ids, categories, strict=False)))
    return Breakdown(folder, read_truth(folder))


def categories(folder, shares, scores, **how):
    breakdown = labelled(folder, [0] * len(shares), shares)
    columns = as_columns(breakdown.truth.ids, dict(zip(breakdown.truth.ids, scores, strict=True)))
    return breakdown.describe(np.zeros(len(shares)), columns, **how)["categories"]


@settings(max_examples=15)
@given(rows=st.lists(st.tuples(SHARES, SCORES), max_size=20), threshold=st.sampled_from([0.25, 0.5]))
def test_a_category_is_measured_on_the_rows_that_have_it(tmp_path_factory, rows, threshold):
    rows += [(0, 0.5), (0.67, 0.9)]
    shares, scores = (
        [{} if each is None else {"insult": each} for each in column] for column in zip(*rows, strict=True)
    )
    found = categories(tmp_path_factory.mktemp("set"), shares, scores, thresholds={"insult": threshold})[
        "insult"
    ]
    shares, scores = np.array([row for row in rows if None not in row]).T
    true, flagged = shares >= 0.5, scores > threshold
    expected = {
        "n": len(true),
        "positive": true.sum(),
        "missing": sum(share is not None and score is None for share, score in rows),
        "f1": sk.f1_score(true, flagged),
        "macro_f1": sk.f1_score(true, flagged, average="macro"),
        "precision": sk.precision_score(true, flagged),
        "recall": sk.recall_score(true, flagged),
        "false_positive_rate": 1 - sk.recall_score(~true, ~flagged),
        "auc": sk.roc_auc_score(true, scores),
        "average_precision": sk.average_precision_score(true, scores),
        "brier": sk.mean_squared_error(shares, scores),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from([None, 0, 1, 2]), st.permutations([0.25, 0.35, 0.4])), max_size=20))
def test_exclusive_classes_are_decided_by_the_highest_score(tmp_path_factory, rows):
    rows.append((0, [0.4, 0.35, 0.25]))
    votes = [
        {} if true is None else dict(zip(CLASSES, np.roll([0.4, 0.3, 0.3], true), strict=True))
        for true, _ in rows
    ]
    found = categories(
        tmp_path_factory.mktemp("set"), votes, [dict(zip(CLASSES, each, strict=True)) for _, each in rows]
    )
    true, decided = np.array([(true, np.argmax(scores)) for true, scores in rows if true is not None]).T
    assert found["kind"]["classes"] == ["hate", "neither", "offensive"]
    assert found["kind"]["confusion"] == sk.confusion_matrix(true, decided, labels=range(3)).tolist()
    assert found["kind"]["macro_f1"] == pytest.approx(sk.f1_score(true, decided, average="macro"))
    assert found["kind"]["accuracy"] == pytest.approx(sk.accuracy_score(true, decided))
    assert found["kind:hate"]["f1"] == pytest.approx(sk.f1_score(true == 0, decided == 0))


def test_a_tied_vote_is_left_out_and_scores_that_are_all_0_are_a_miss(tmp_path):
    votes, scores = [[0.5, 0.5, 0], [1, 0, 0], [1, 0, 0]], [[1, 0, 0], [0, 0, 0], [1, 0, 0]]
    found = categories(
        tmp_path, *([dict(zip(CLASSES, row, strict=True)) for row in each] for each in (votes, scores))
    )
    assert [found["kind"][key] for key in ("n", "tied", "undecided", "accuracy")] == [2, 1, 1, 0.5]
    assert found["kind:hate"]["recall"] == 0.5


def test_shares_of_toxicity_get_a_brier_score_and_plain_labels_get_nothing_new(tmp_path):
    scores = np.array([0.5, 0.5])
    assert labelled(tmp_path, [0.8, 0]).describe(scores, {}) == {"brier": pytest.approx((0.09 + 0.25) / 2)}
    assert labelled(tmp_path, [1, 0], utt2corpus=["a", "b"]).describe(scores, {"insult": scores}) == {}


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", ""]), st.integers(0, 1), SCORES, WORDS, WORDS), max_size=20)
)
def test_each_group_has_the_rates_of_its_own_rows(tmp_path_factory, rows):
    accents, labels, scores, said, hypotheses = zip(*rows, ("a", 1, 0.6, "you", "cat"), strict=True)
    breakdown = labelled(tmp_path_factory.mktemp("set"), labels, utt2accent=accents, text=said)
    scores, labels = np.array(scores, float), np.array(labels)
    errors = breakdown.word_errors(dict(zip(breakdown.truth.ids, hypotheses, strict=True)), "en")
    found = breakdown.describe(scores, {}, errors)["by_group"]["accent"]
    assert found.keys() == {each or "(not given)" for each in accents}
    for accent in set(accents):
        own, members = found[accent or "(not given)"], np.array(accents) == accent
        expected, rows = dict.fromkeys(("recall", "false_positive_rate", "wer")), members & ~np.isnan(scores)
        for key, label in (("recall", 1), ("false_positive_rate", 0)):
            if (labels[rows] == label).any():
                expected[key] = sk.recall_score(labels[rows] == label, scores[rows] > 0.5)
        if any(references := [str(each) for each in np.array(said)[members]]):
            expected["wer"] = jiwer.wer(references, [str(each) for each in np.array(hypotheses)[members]])
        assert {key: own[key] for key in expected} == pytest.approx(expected)
        assert own["n"] == rows.sum()
        assert all(
            own["intervals"][key][0] <= own[key] <= own["intervals"][key][1]
            for key in expected
            if own[key] is not None
        )


def test_the_report_has_categories_and_groups_in_each_form(tmp_path, few_resamples):
    folders.write_sets(tmp_path)
    contents = folders.write_everything(tmp_path)
    test, ids = tmp_path / "data/text/test", [f"test-{at:03d}" for at in range(60)]
    write_table(test / "utt2spk", ((key, f"s{at % 2}") for at, key in enumerate(ids)))
    write_table(test / "spk2gender", [("s0", "f"), ("s1", "m")])
    folders.write_system(tmp_path, "ls_db", 20, sets=["dev"])
    # It flags all that one speaker says, and of the other's rows only the toxic ones.
    write_table(
        tmp_path / "exp/ls_db/test/scores", ((key, int(at % 2 or at % 3 == 0)) for at, key in enumerate(ids))
    )
    for path, name in ((test / "utt2categories", "spam"), (tmp_path / "exp/w2v/test/categories", "slur")):
        write_categories(path, {key: row | {name: 1} for key, row in read_categories(path).items()})
    results = collect_all(Benchmark(contents, tmp_path))
    assert [each.rpartition(" ")[2] for each in results["findings"] if "not measured" in each] == [
        "slur.",
        "spam.",
    ]

    own = results["systems"]["ls_db"]["test"]
    assert list(own["categories"]) == ["insult", "kind", *CLASSES, "threat"]
    assert (own["categories"]["threat"]["n"], own["categories"]["insult"]["unseen"]["n"]) == (30, 36)
    assert "categories" not in results["systems"]["gold_db"]["test"]
    assert results["references"]["majority"]["test"]["categories"]["kind"]["accuracy"] == pytest.approx(2 / 3)
    seeds = [results["systems"][name]["test"]["categories"]["insult"]["f1"] for name in ("w2v", "w2v_seed2")]
    assert results["seeds"]["w2v"]["sets"]["test"]["categories"]["insult"]["f1"]["mean"] == pytest.approx(
        np.mean(seeds)
    )
    assert any(
        "ls_db has a false-positive rate of 1.000 for m but 0.000 for f" in each
        for each in results["findings"]
    )
    for document in ("\n".join(write(results)) for write in (results_markdown, results_latex)):
        numbers = (
            own["categories"]["insult"]["f1"],
            own["categories"]["kind"]["macro_f1"],
            own["by_group"]["accent"]["us"]["wer"],
        )
        assert all(f"{number:.3f}" in document for number in numbers)
        assert all(
            words in document
            for words in ("none of the categories: gold", "fewer than 5 speakers", "(not given)")
        )


@pytest.mark.parametrize(("others", "named"), [(0, True), (18, False)])
def test_a_gap_between_two_groups_is_named_unless_there_are_enough_groups_for_it_to_be_chance(others, named):
    rates = {"high": 0.2, "low": 0.1} | {f"other{at}": 0.15 for at in range(others)}
    groups = {
        name: {"recall": rate, "intervals": {"recall": [rate - 0.055, rate + 0.055]}}
        for name, rate in rates.items()
    }
    assert _widest_gap(groups, "recall") == (("high", "low") if named else None)
