import json
import subprocess
import sys

import pytest

from detoxy.config.profile import ROOT
from detoxy.detection.formats import FORMATS, View
from detoxy.detection.results import Result, Segment
from tests.cli.calling import detoxy as detoxy
from tests.datadir.support import write_files

LABELS = "s-a 0\ns-b 0\ns-c 1\ns-d 1\n"
SCORES = "s-d 0.3\ns-a 0.1\ns-b 0.4\ns-c 0.9\n"


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path, utt2label=LABELS, scores=SCORES)


def test_only_utt2label_is_needed_and_nothing_heavy_is_loaded(data):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "detoxy.cli.main",
        "evaluate",
        "--json",
        data,
        data / "scores",
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    metrics = json.loads(done.stdout)
    expected = {
        "n": 4,
        "macro_f1": (4 / 5 + 2 / 3) / 2,
        "auc": 0.75,
        "false_positive_rate": 0,
        "unseen": None,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert loaded.isdisjoint({"torch", "sklearn", "scipy", "jinja2", "jiwer", "kaldiio", "piper", "pyarrow"})


def test_unseen_sentences_corpora_and_a_paired_test_on_the_rows_of_both(detoxy, data):
    write_files(
        data, text="s-a Hi\ns-b Bye\ns-c You fool!\ns-d Rot\n", utt2corpus="s-a x\ns-b x\ns-c x\ns-d y\n"
    )
    write_files(data, other="id,score\ns-a,0.9\ns-c,0.9\ns-d,0.9\nelsewhere,0\n")
    write_files(data / "train", text="t you FOOL\n")
    words = ["evaluate", data, data / "scores", "--train", data / "train", "--against", data / "other"]
    metrics = json.loads(detoxy(*words, "--json"))
    assert [metrics["unseen"][key] for key in ("n", "recall", "auc")] == [3, 0, 0.5]
    assert {name: each["macro_f1"] for name, each in metrics["by_corpus"].items()} == {"x": 1, "y": None}
    assert [metrics["against"][rows]["n"] for rows in ("all", "unseen")] == [3, 2]
    assert metrics["against"]["all"]["values"] == pytest.approx([2 / 3, 0.4])
    assert "on the 3 rows that both scored: this system's 0.667 cannot be told from" in detoxy(*words)


def test_a_set_with_no_toxic_row_has_nulls(detoxy, data):
    write_files(data, utt2label=LABELS.replace("1", "0"))
    metrics = json.loads(detoxy("evaluate", "--json", data, data / "scores"))
    assert [metrics[key] for key in ("false_positive_rate", "auc", "recall")] == [0.25, None, None]
    assert "cannot pass 0.5" in detoxy("evaluate", data, data / "scores")


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SCORES.replace("s-b 0.4\n", ""), "1 missing id, such as 's-b'"),
        (SCORES + "z 0.5\n", "1 unknown id, such as 'z'"),
        (SCORES.replace("s-", ""), "4 unknown ids, such as 'd' (the labels have 's-d')"),
        (SCORES + "s-a 0.1\n", "line 5: the id 's-a' is repeated"),
        (SCORES.replace("0.9", "NaN"), "line 4: the score of 's-c' is 'NaN'"),
        (SCORES.replace("0.9", "2.2"), "expected a number from 0 to 1"),
    ],
)
def test_a_faulty_score_file_gets_one_line(detoxy, data, scores, message):
    write_files(data, scores=scores)
    assert message in detoxy("evaluate", "--json", data, data / "scores", fails=True)


def test_other_mistakes_get_one_line(detoxy, data):
    def complaint(*words):
        return detoxy("evaluate", *words, fails=True)

    scores, train = data / "scores", write_files(data / "train", text="t Hi\n", other="z 0.5\n")
    assert "is a file; expected a data directory" in complaint(scores, data)
    assert "utt2label does not exist" in complaint(train, scores)
    assert "text does not exist" in complaint(data, scores, "--train", train)
    assert "has none of the ids" in complaint(data, scores, "--against", train / "other")
    write_files(data, text="s-a Hi\n")
    assert "text lacks s-b" in complaint(data, scores, "--train", train)


CATEGORIES = "s-a insult=0\ns-b insult=0.67 threat=0\ns-c insult=1 threat=1\n"
SCORED = {"s-a": (0.1, 0.6, 0), "s-b": (0.4, 0.7, 0.2), "s-c": (0.9, 0.3, 0.8), "s-d": (0.3, 0, 0)}


def lines(form, header=""):
    return header + "".join(form.format(key, *scores) + "\n" for key, scores in SCORED.items())


def printed_by_score(name):
    """Each recording has two segments, whose own scores are not the recording's."""
    form, halves = FORMATS[name], {"insult": 0.5, "threat": 0.5}
    segments = [Segment(at, at + 1, 0.5, False, "hi", categories=halves) for at in (0, 1)]
    results = [
        Result(
            f"clips/{key}.wav",
            score,
            score > 0.5,
            2,
            segments,
            categories={"insult": insult, "threat": threat},
        )
        for key, (score, insult, threat) in SCORED.items()
    ]
    view = View(everything=True, categories=["insult", "threat"])
    header = [form.header(view)] if form.header else []
    return "\n".join([*header, *(line for result in results for line in form.lines(result, view))])


@pytest.mark.parametrize(
    "files",
    [
        {"scores": SCORES, "categories": lines("{0} insult={2} threat={3}")},
        {"scores": lines("{0};{3};{1};{2}", "Run 2\n\nID;Threat;Score;Insult\n").replace(".", ",")},
        *({"scores": printed_by_score(name)} for name in ("scores", "jsonl", "csv")),
    ],
)
def test_categories_are_read_from_each_form(detoxy, data, files):
    write_files(data, utt2categories=CATEGORIES, **files)
    metrics = json.loads(detoxy("evaluate", "--json", data, data / "scores"))
    assert metrics["auc"] == 0.75
    found = {name: [each[key] for key in ("n", "f1", "auc")] for name, each in metrics["categories"].items()}
    assert found == {"insult": [3, 0.5, 0.5], "threat": [2, 1, 1]}


def test_a_threshold_holds_for_all_but_a_category_that_has_its_own(detoxy, data):
    write_files(
        data, utt2categories=CATEGORIES, utt2accent="s-b x\ns-d x\n", more=lines("{0} insult={2} threat={3}")
    )
    words = ["evaluate", data, data / "scores", "--categories", data / "more", "--against", data / "scores"]
    words += ["--threshold", "0.15", "--threshold", "insult=0.65"]
    metrics = json.loads(detoxy(*words, "--json"))
    assert (metrics["recall"], metrics["false_positive_rate"], metrics["threshold"]) == (1, 0.5, 0.15)
    assert [each["false_positive_rate"] for each in metrics["categories"].values()] == [0, 1]
    assert metrics["by_group"]["accent"]["x"]["false_positive_rate"] == 1
    assert metrics["against"]["all"]["values"] == [metrics["macro_f1"]] * 2
    assert all(
        each in detoxy(*words)
        for each in ("above 0.15 is flagged; for insult, above 0.65", "| threat ", "| accent ")
    )


def test_categories_that_cannot_be_measured_are_named(detoxy, data):
    def complaint(*words):
        return detoxy("evaluate", data, data / "scores", *words, fails=True)

    write_files(data, categories=lines("{0} insult={2} rude={3}"))
    assert "utt2categories has none" in complaint("--categories", data / "categories")
    write_files(data, utt2categories=CATEGORIES + "s-d kind:a=1 kind:b=0\n")
    printed = detoxy("evaluate", data, data / "scores")
    assert "have no scores: kind:a, kind:b, threat." in printed and "have no labels: rude." in printed
    assert "did you mean 'insult'" in complaint("--threshold", "insults=0.3")
    assert "likeliest of exclusive classes" in complaint("--threshold", "kind:a=0.3")
    assert "none for toxicity" in detoxy("evaluate", data, data / "categories", fails=True)
    write_files(data, scores="id,score,insult\ns-a,0.1,high\n")
    assert "line 2: the insult score of 's-a' is 'high'" in complaint()
