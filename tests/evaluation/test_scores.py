import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores, write_scores


def read(folder, text):
    (folder / "scores").write_bytes(text.encode())
    return read_scores(folder / "scores")


def test_a_score_just_over_a_half_stays_over_it(tmp_path):
    write_scores(tmp_path / "scores", ["b", "a"], [0.5 + 2**-24, 0.25])
    assert (tmp_path / "scores").read_text() == "a 0.25\nb 0.50000006\n"


@given(st.dictionaries(st.text('ab1,;|.-_é"').map("{}x".format), st.floats(0, 1, width=32), min_size=1))
def test_what_is_written_is_read_back_whatever_the_ids(tmp_path_factory, scores):
    path = tmp_path_factory.getbasetemp() / "round trip"
    write_scores(path, scores, scores.values())
    assert read_scores(path) == pytest.approx(scores, rel=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "a 0.25\nb 1\n",
        "\ufeffa\t2.5E-01\r\n\r\nb\t1.0",
        "  a   .25 \nb 1\n",
        "a 0,25\nb 1\n",
        "a,0.25\nb,1\n,\n",
        '"a", "0.25"\n"b", "1"\n',
        "a;0,25\nb;1\n",
        "utt score\na 0.25\nb 1\n",
        "id,score\na,0.25\nb,1\n",
        "id, score\na, 0.25\nb, 1\n",
        ",Utt_ID,label,Probability\n0,a,0,0.25\n1,b,1,1\n",
        "Score\tID\n0.25\ta\n1\tb\n",
        "My system\n\nid;score\na;0,25\nb;1\n",
        "Run 2\nid,score\na,0.25\nb,1\n",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == {"a": 0.25, "b": 1}


@pytest.mark.parametrize("score", ["nan", "inf", "1.1", "-0.1", "", "high", "0_1", "50%", "0.2 0.8", "1e999"])
@pytest.mark.parametrize(
    ("form", "line"), [("a 0.1\nb {}\n", 2), ("b {}\na 0.1\n", 1), ("id,score\na,0.1\nb,{}\n", 3)]
)
def test_a_bad_score_is_refused_with_its_line(tmp_path, score, form, line):
    with pytest.raises(UserError, match=f"line {line}: the score of 'b'"):
        read(tmp_path, form.format(score))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 0.1\na 0.1\n", "line 2: the id 'a' is repeated"),
        ("\n", "has no scores"),
        ("id,score\n", "has no scores"),
        ("id,logit\na,3\n", "no column score"),
        ("id,prediction,probability\na,0,0.25\n", "two columns for score"),
        ("id,score\n,0.5\n", "line 2: the id is empty"),
        ("a,0.1\nb,1,0\n", "line 2: the score of 'b'"),
    ],
)
def test_other_faults_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)
