import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from detoxy.errors import UserError
from detoxy.evaluation.metrics import evaluate, macro_f1
from detoxy.evaluation.scores import read_scores, write_scores
from detoxy.evaluation.wer import WordErrors, word_errors


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1))
def test_macro_f1_is_scikit_learns_over_both_classes(rows):
    labels, decisions = zip(*rows, strict=True)
    expected = f1_score(labels, decisions, labels=[0, 1], average="macro", zero_division=0)
    assert macro_f1(labels, decisions) == pytest.approx(expected)


def test_a_worked_example_in_which_a_tie_is_harmless():
    figures = evaluate([0, 0, 0, 0, 1, 1], [0.1, 0.5, 0.2, 0.9, 0.8, 0.3])
    assert figures == {"n": 6, "macro_f1": (3 / 4 + 1 / 2) / 2, "false_positive_rate": 0.25, "recall": 0.5}


def test_a_flawless_result_on_a_set_with_no_toxic_row_does_not_jump_to_one():
    assert evaluate([0, 0], [0.1, 0.2]) == {"n": 2, "macro_f1": 0.5, "false_positive_rate": 0, "recall": None}


def test_a_score_just_over_a_half_stays_over_it(tmp_path):
    write_scores(tmp_path / "scores", ["b", "a"], [0.5 + 2**-24, 0.25])
    assert (tmp_path / "scores").read_text() == "a 0.25\nb 0.50000006\n"


@pytest.mark.parametrize("line", ["b nan", "b 1.1", "b", "a 0.3"])
def test_a_bad_score_is_refused(tmp_path, line):
    (tmp_path / "scores").write_text(f"a 0.1\n{line}\n")
    with pytest.raises(UserError, match="line 2"):
        read_scores(tmp_path / "scores")


def test_wer_ignores_case_and_punctuation_and_counts_empty_sides():
    references = {"same": "Hello, Mr. Smith!", "wrong": "a b c d", "deaf": "e f", "silent": "[noise]"}
    hypotheses = {"same": "HELLO MISTER SMITH", "wrong": "a x c", "deaf": "", "silent": "g"}
    assert word_errors(references, hypotheses) == WordErrors(words=9, errors=5)
    assert word_errors({}, {}).rate is None
