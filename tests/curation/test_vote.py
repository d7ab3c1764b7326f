import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from detoxy.curation.agreement import fleiss_kappa
from detoxy.curation.tally import Tally
from detoxy.datadir.directory import read_table
from detoxy.errors import UserError
from tests.curation.support import curate, directory, read_csv, sheet


@pytest.mark.parametrize(
    ("cells", "kappa"), [((20, 5, 10, 15), 0.4), ((45, 15, 25, 15), 0.1304), ((25, 35, 5, 35), 0.2593)]
)
def test_cohens_kappa_matches_the_worked_examples_of_wikipedia(tmp_path, cells, kappa):
    pairs = [pair for pair, count in zip(("11", "10", "01", "00"), cells, strict=True) for _ in range(count)]
    result = curate("vote", sheet(tmp_path / "votes.csv", dict(enumerate(pairs))))
    assert result["kappa"] == pytest.approx(kappa, abs=5e-5)
    assert (result["labelled"], result["ties"]) == (cells[0] + cells[3], cells[1] + cells[2])


def test_fleiss_kappa_matches_the_worked_example_of_fourteen_raters():
    """As in Wikipedia, and in Cardillo's (2007) program, which prints 0.2099."""
    table = [
        *([0, 0, 0, 0, 14], [0, 2, 6, 4, 2], [0, 0, 3, 5, 6], [0, 3, 9, 2, 0], [2, 2, 8, 1, 1]),
        *([7, 7, 0, 0, 0], [3, 2, 6, 3, 0], [2, 5, 3, 2, 2], [6, 5, 2, 1, 0], [0, 2, 2, 3, 7]),
    ]
    assert fleiss_kappa(table) == pytest.approx(0.2099, abs=5e-5)


@given(st.lists(st.tuples(*[st.integers(-1, 1)] * 4), min_size=1, max_size=12), st.randoms())
def test_labels_and_pairs_agree_with_plain_counting_and_scikit_learn(items, chance):
    ballots = [
        (str(at), f"r{who}", vote, -1) for at, votes in enumerate(items) for who, vote in enumerate(votes)
    ]
    chance.shuffle(ballots)
    tally = Tally(ballots, str, None)
    for at, votes in enumerate(items):
        assert tally.labels[tally.numbers[str(at)]] == next(
            (each for each in (0, 1) if votes.count(each) > 2), -1
        )
    found = {(pair["first"], pair["second"]): pair["kappa"] for pair in tally.agreement()["pairs"]}
    for one, other in itertools.combinations(range(4), 2):
        both = [(votes[one], votes[other]) for votes in items if -1 not in (votes[one], votes[other])]
        defined = len({*itertools.chain(*both)}) == 2
        expected = pytest.approx(cohen_kappa_score(*zip(*both, strict=True))) if defined else None
        assert found.get((f"r{one}", f"r{other}")) == expected


def test_the_figures_of_three_annotators(tmp_path):
    result = curate("vote", sheet(tmp_path / "votes.csv", {"a": "111", "b": "110", "c": "000", "d": "000"}))
    assert [pair["kappa"] for pair in result["pairs"]] == pytest.approx([1, 0.5, 0.5])
    assert result["kappa"] == pytest.approx(2 / 3)
    # Observed 5/6, and by chance (25 + 49) / 144.
    assert result["fleiss_kappa"] == pytest.approx(46 / 70)
    assert [each["with_majority"] for each in result["annotators"]] == [1, 1, 0.75]
    assert curate("vote", sheet(tmp_path / "votes.csv", {"a": "000"}))["kappa"] is None


def test_what_has_no_majority_is_listed_and_an_adjudicator_decides(tmp_path):
    votes = {"a.wav": "110", "b.wav": "00.", "c.wav": "10.", "d.wav": "1  ", "e.wav": "1100"}
    data = directory(tmp_path / "data", [(key, "s", f"=cmd({key})") for key in "abcdef"])
    words = ["vote", sheet(tmp_path / "votes.csv", votes), "--data", data, "--out", tmp_path / "out"]
    assert curate(*words)["labels"] == {"a.wav": 1, "b.wav": 0}
    assert read_table(tmp_path / "out" / "utt2label") == {"a": "1", "b": "0"}
    listed = tmp_path / "out" / "undecided.csv"
    assert [(row["file"], row["reason"]) for row in read_csv(listed)] == [
        *(("c.wav", "unfinished"), ("d.wav", "unfinished"), ("e.wav", "tie"), ("f.wav", "unfinished"))
    ]
    assert read_csv(listed)[0]["text"] == "'=cmd(c)"
    listed.write_text(listed.read_text().replace("(e),", "(e),Toxic"))
    with pytest.raises(UserError, match="has been filled in"):
        curate(*words)
    result = curate(*words, "--decisions", listed.rename(tmp_path / "decisions.csv"))
    assert (result["labels"]["e.wav"], result["ties"], result["unfinished"]) == (1, 0, 3)
    assert curate(*words, "--votes", 1)["labels"]["d.wav"] == 1


def test_annotators_who_may_be_one_person_are_pointed_out(tmp_path, caplog):
    (tmp_path / "votes.csv").write_text("file,annotator,label\na,Zoë,1\nb,zoe\u0308,1\nc,Zoë.,1")
    assert len(curate("vote", tmp_path / "votes.csv")["annotators"]) == 2
    assert "'Zoë' and 'Zoë.' count as two" in caplog.text


def test_a_repeated_vote_counts_once_and_a_contradiction_not_at_all(tmp_path):
    first = sheet(tmp_path / "first.csv", {"a": "1..", "b": "11.", "c": "0.."})
    assert curate("vote", first, sheet(tmp_path / "later.csv", {"a": "1..", "b": "0..", "c": ".0."}))[
        "labels"
    ] == {"c": 0}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffVotes, week 1\r\n\r\nClip;Rater;Vote\r\na;Ann;YES\r\na;bob;Toxic\r\n;;\r\n"
        "b;ann ;non toxic\r\nb;Bob;0\r\n",
        "id\taudio\tannotator\ttoxicity\n1\ta\tann\t1\n2\ta\tbob\t1.0\n3\tb\tann\tFALSE\n4\tb\tbob\tNon_toxic\n",
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    (tmp_path / "votes.csv").write_text(text, newline="")
    result = curate("vote", tmp_path / "votes.csv")
    assert (result["labels"], len(result["annotators"])) == ({"a": 1, "b": 0}, 2)


def test_a_sheet_for_each_annotator_with_other_names_and_values(tmp_path):
    for name, votes in (("ann", ("-1", "1")), ("bob", ("-1", "?")), ("cy", ("1", "1"))):
        (tmp_path / f"{name}.csv").write_text("file,verdict\na,{}\nb,{}\n".format(*votes))
    options = ["--label", "Verdict", "--toxic=-1", "--non-toxic", "1", "--abstain", "?"]
    assert curate("vote", *tmp_path.glob("*.csv"), *options)["labels"] == {"a": 1, "b": 0}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "v.csv",
            "file,annotator,label\na,ann,maybe",
            "line 2: in the column label, 'maybe' is not toxic or",
        ),
        ("v.csv", "file,annotator,label\na,ann,1\nb,,1", "line 3: the annotator is missing"),
        ("v.csv", "file,annotator,label\na,ann,1\n,bob,1", "line 3: expected the name of a clip"),
        ("v.csv", "file,who,label\na,ann,1\na,bob,1", "line 3: a is listed twice"),
        ("v.csv", "file,ann,bob\na,rude,rude", "has no column label"),
        ("v.csv", "file,annotator,label\n", "no rows"),
        ("v.xlsx", "PK\3\4", "save it as CSV"),
        ("v.json", '[{"original_filename": "a', "not whole JSON"),
        ("v.json", "[]", "lists no recording"),
        ("v.json", '[{"audio": "a.wav", "toxicity": "toxic"}]', "not JSON-MIN"),
        ("v.json", '[{"data": {"file": "a"}, "annotations": []}]', "nobody has annotated"),
    ],
)
def test_files_that_could_be_misread_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        curate("vote", tmp_path / name)


def test_votes_for_another_directory_and_other_peoples_folders_are_refused(tmp_path):
    data, votes = directory(tmp_path / "data", [("a", "s")]), sheet(tmp_path / "v.csv", {"a": "1", "b": "1"})
    with pytest.raises(UserError, match="'b' has a vote but is not in"):
        curate("vote", votes, "--data", data)
    with pytest.raises(UserError, match="was not made by `curate vote`"):
        curate("vote", votes, "--out", data)
    (data / "curation.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="has format 2"):
        curate("vote", votes, "--out", data)


def recording(file, user, *segments):
    """As audino exports it. A list is a multiple choice."""

    def values(chosen):
        return [values(each) for each in chosen] if isinstance(chosen, list) else {"id": 1, "value": chosen}

    labelled = [
        {name: {"id": 1, "values": values(chosen)} for name, chosen in each.items()} for each in segments
    ]
    segmentations = [{"start_time": 0.0, "end_time": 1.0, "annotations": each} for each in labelled]
    return {"original_filename": file, "assigned_user": {"username": user}, "segmentations": segmentations}


def test_audinos_export(tmp_path):
    yes, no = {"Tox": "toxic"}, {"Tox": ["Non-toxic"], "Sentiment": "neutral"}
    work = {"a": [no, yes], "b": [no, no], "c": [], "d": [no, {}], "e": [{"Tox": ["toxic", "non-toxic"]}]}
    export = [recording(f"{key}.wav", user, *work[key]) for key in work for user in ("ann", "bob")]
    path, data = tmp_path / "export.json", directory(tmp_path / "data", [(key, "s") for key in work])
    for form in (export, {"message": "", "annotations": export}):
        path.write_text(json.dumps(form))
        assert curate("vote", path, "--data", data, "--out", tmp_path / "out")["labels"] == {
            "a.wav": 1,
            "b.wav": 0,
        }
    assert read_table(tmp_path / "out" / "utt2voted_sentiment") == {"a": "neutral", "b": "neutral"}
    path.write_text(json.dumps([recording("a.wav", "ann", {"rude": "no", "noisy": "yes"})]))
    for options, message in (
        ([], "labels noisy, rude; say with --label"),
        (["--label", "rude"], "'no' is not"),
    ):
        with pytest.raises(UserError, match=message):
            curate("vote", path, *options)
    assert curate("vote", path, "--label", "rude", "--toxic", "yes", "--non-toxic", "no")["labels"] == {
        "a.wav": 0
    }


def test_label_studios_export(tmp_path):
    def annotation(user, choice, cancelled=False):
        result = {
            "from_name": "toxicity",
            "to_name": "audio",
            "type": "choices",
            "value": {"choices": [choice]},
        }
        return {"completed_by": user, "was_cancelled": cancelled, "result": [result]}

    tasks = [
        {"data": {"file": "a.wav"}, "annotations": [annotation(1, "toxic"), annotation({"id": 2}, "toxic")]},
        {"data": {"file": "b.wav"}, "annotations": [annotation(1, "toxic"), annotation(2, "toxic", True)]},
        {
            "data": {"audio": "/data/local-files/?d=c.wav"},
            "annotations": [],
            "predictions": [annotation(1, "toxic")],
        },
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    result = curate("vote", tmp_path / "export.json")
    assert (result["labels"], [row["file"] for row in result["undecided"]]) == (
        {"a.wav": 1},
        ["b.wav", "c.wav"],
    )
    for name in ("ann", "bob"):
        (tmp_path / f"{name}.json").write_text(
            json.dumps([{**tasks[0], "annotations": [annotation(1, "toxic")]}])
        )
    assert (
        curate("vote", tmp_path / "ann.json", tmp_path / "bob.json", "--annotator-per-file")["pairs"][0][
            "items"
        ]
        == 1
    )
