import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as sk

from detoxy.evaluation.metrics import auc, evaluate, macro_f1, precision_recall, ranking
from detoxy.evaluation.wer import WordErrors, word_errors

# Few distinct scores, so that ties are common.
ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(0, 40)), min_size=2, max_size=40)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1))
def test_macro_f1_is_scikit_learns_over_both_classes(rows):
    labels, decisions = zip(*rows, strict=True)
    expected = sk.f1_score(labels, decisions, labels=[0, 1], average="macro", zero_division=0)
    assert macro_f1(labels, decisions) == pytest.approx(expected)


@given(ROWS)
def test_the_figures_of_ranking_are_scikit_learns_with_ties_and_weights(rows):
    labels, eighths, weights = np.array(rows).T
    assume(weights[labels == 0].any() and weights[labels == 1].any())
    scores = eighths / 8
    many = np.repeat(labels, weights), np.repeat(scores, weights)
    false, caught, _ = sk.roc_curve(*many, drop_intermediate=False)
    expected = {
        "auc": sk.roc_auc_score(*many),
        "average_precision": sk.average_precision_score(*many),
        "recall_at_1pct_fpr": caught[false <= 0.01].max(),
        "recall_at_5pct_fpr": caught[false <= 0.05].max(),
    }
    found = ranking(labels, scores, weights[None])
    assert {key: value.item() for key, value in found.items()} == pytest.approx(expected)
    assert auc(*many) == pytest.approx(expected["auc"])
    precision, recall, _ = sk.precision_recall_curve(*many)
    assert np.allclose(precision_recall(*many), [recall[-2::-1], precision[-2::-1]])


def test_one_false_positive_in_a_hundred_is_within_one_per_cent():
    metrics = evaluate([0] * 100 + [1, 1], [0.9, 0.7, *[0.1] * 98, 0.8, 0.6])
    assert (metrics["recall_at_1pct_fpr"], metrics["recall_at_5pct_fpr"]) == (0.5, 1)


def test_a_worked_example_in_which_a_tie_is_harmless():
    metrics = evaluate([0, 0, 0, 0, 1, 1], [0.1, 0.5, 0.2, 1.0, 0.95, 0.15])
    expected = {
        "n": 6,
        "toxic": 2,
        "macro_f1": (3 / 4 + 1 / 2) / 2,
        "false_positive_rate": 0.25,
        "recall": 0.5,
        "precision": 0.5,
        # The tenths that have rows: 0.1 and 0.15, 0.2, 0.5, and 0.95 and 1.
        "calibration_error": ((1 - 0.25) + 0.2 + 0.5 + (1.95 - 1)) / 6,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)


def defined(metrics):
    return {key: value for key, value in metrics.items() if value is not None}


def test_with_one_class_only_the_papers_f1_and_that_classs_rate_are_given():
    expected = {"n": 2, "toxic": 0, "macro_f1": 0.5, "false_positive_rate": 0, "calibration_error": 0.25}
    assert defined(evaluate([0, 0], [0.25, 0.25])) == expected
    assert defined(evaluate([1], [1], one_class=False)) == {
        "n": 1,
        "toxic": 1,
        "recall": 1,
        "calibration_error": 0,
    }
    assert defined(evaluate([], [])) == {"n": 0, "toxic": 0}
    assert auc([1, 1], [0.2, 0.4]) is None


def test_wer_ignores_case_and_punctuation_and_counts_empty_sides():
    references = {"same": "Hello, Mr. Smith!", "wrong": "a b c d", "deaf": "e f", "silent": "[noise]"}
    hypotheses = {"same": "HELLO MISTER SMITH", "wrong": "a x c", "deaf": "", "silent": "g"}
    assert word_errors(references, hypotheses) == WordErrors(words=9, errors=5)
    assert word_errors({}, {}).rate is None


@pytest.mark.parametrize(
    ("language", "reference", "hypothesis", "words", "errors"),
    [
        ("en", "चुप कर", "चाप कर", 2, 1),
        ("de", "Schön, 21 Äpfel", "schon einundzwanzig äpfel", 3, 1),
        ("zh", "你这个白痴", "你那个白痴", 5, 1),
    ],
)
def test_word_errors_in_other_languages(language, reference, hypothesis, words, errors):
    assert word_errors({"a": reference}, {"a": hypothesis}, language) == WordErrors(words, errors)
