"""Votes on categories, and wide sheets."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from detoxy.audio.source import Source
from detoxy.corpora.tables import read_tables
from detoxy.curation.answers import NO_VOTE
from detoxy.curation.categories import category_questions
from detoxy.curation.category_votes import count_categories
from detoxy.curation.sharing import write_tables
from detoxy.curation.tally import Tally
from detoxy.datadir.directory import Utterance, read_directory, read_table
from detoxy.datadir.validate import validate
from detoxy.errors import UserError
from tests.audio.sounds import noise, save
from tests.curation.support import curate, directory, letters, read_csv, sheet
from tests.curation.test_vote import recording
from tests.text.workbooks import workbook

ASKED = ["--categories", "Insult,identity attack,kind:hate,kind:neither"]
# What every form of the same votes below has to give.
SHARES = {"a": 2 / 3, "b": 0}
CATEGORIES = {
    "a": {"insult": 2 / 3, "identity_attack": 1 / 3, "kind:hate": 1 / 3, "kind:neither": 2 / 3},
    "b": {"insult": 0, "identity_attack": 0, "kind:hate": 0, "kind:neither": 1},
}
VOTES = [
    ("a", "ann", "toxic", ["insult", "identity_attack"], "hate"),
    ("a", "bob", "toxic", ["insult"], "neither"),
    ("a", "cy", "non-toxic", [], "neither"),
    *(("b", name, "non-toxic", [], "neither") for name in ("ann", "bob", "cy")),
]
SHEETS = {
    "long": """file,annotator,label,insult,Identity Attack,kind
a,ann,toxic,yes,TRUE,Hate\na,bob,toxic,1,0,neither\na,cy,non-toxic,no,no,neither
b,ann,0,no,no,neither\nb,bob,0,0,0,neither\nb,cy,0,n,n,neither""",
    "ticks": """file;annotator;label;insult;identity_attack;kind
a;ann;toxic;x;X;hate\na;bob;toxic;1;;neither\na;cy;non-toxic;no;no;neither
b;ann;0;;;neither\nb;bob;0;;;neither\nb;cy;0;no;no;neither""",
    "label studio": """id,annotator,file,toxicity,categories,kind
1,1,a,toxic,"{""choices"": [""insult"", ""identity_attack""]}",hate\n1,2,a,toxic,insult,neither
1,3,a,non-toxic,,neither\n2,1,b,non-toxic,,neither\n2,2,b,non-toxic,,neither\n2,3,b,non-toxic,none,neither""",
    "wide, by name": """Votes\n\nfile,text,Ann,Bob,Cy,ann_categories,bob_categories,cy_categories,\
kind (Ann),kind (Bob),kind (Cy)
a,no,1,1,0,insult; Identity attack,insult,,hate,neither,neither\nb,yes,0,0,0,,,,neither,neither,neither""",
    "wide, by number": """id\tRater 1\tRater 2\tRater 3\tinsult_3\tinsult_2\tinsult_1\t\
identity_attack_1\tidentity_attack_2\tidentity_attack_3\tkind1\tkind2\tkind3
a\t1.0\t1.0\t0.0\t0\t1\t1\t1\t0\t0\thate\tneither\tneither\nb\t0\t0\t0\t0\t0\t0\t0\t0\t0\tneither\tneither\tneither""",
    "wide, with shares": """file;label_1;label_2;label_3;insult;identity_attack;kind_1;kind_2;kind_3
a;yes;yes;no;0,6666667;33.33333 %;hate;neither;neither\nb;no;no;no;0;no;neither;neither;neither""",
}


def assert_the_votes(result):
    assert (result["labels"], result["shares"]) == ({"a": 1, "b": 0}, pytest.approx(SHARES))
    assert result["category_shares"] == {file: pytest.approx(row) for file, row in CATEGORIES.items()}


def vote(folder, text, *options):
    (folder / "votes.csv").write_text(text)
    return curate("vote", folder / "votes.csv", *options)


@pytest.mark.parametrize("form", SHEETS)
def test_every_form_of_sheet_gives_the_same_shares(tmp_path, form):
    assert_the_votes(vote(tmp_path, SHEETS[form], *ASKED))


def test_a_wide_workbook(tmp_path):
    rows = [line.split("\t") for line in SHEETS["wide, by number"].splitlines()]
    assert_the_votes(curate("vote", workbook(tmp_path / "votes.xlsx", votes=rows), *ASKED))


def test_a_long_sheet_is_found_beside_a_list_of_clips(tmp_path):
    sheets = {
        "clips": [["file", "speaker", "seconds"], ["a", "s", 1]],
        "votes": [["file", "label"], ["a", 1]],
    }
    assert curate("vote", workbook(tmp_path / "ann.xlsx", **sheets))["labels"] == {"a": 1}


def test_the_exports_of_audino_and_label_studio(tmp_path):
    def task(file, user, label, ticked, kind):
        chosen = {"toxicity": [label], "categories": ticked, "kind": [kind]}
        result = [{"from_name": name, "value": {"choices": each}} for name, each in chosen.items() if each]
        return {"data": {"file": file}, "annotations": [{"completed_by": user, "result": result}]}

    def stretches(file, user, label, ticked, kind):
        before = {"toxicity": "non-toxic", "kind": "neither"}
        return recording(file, user, before, {"toxicity": label, "Categories": ticked, "kind": kind})

    for form in (task, stretches):
        (tmp_path / "export.json").write_text(json.dumps([form(*each) for each in VOTES]))
        assert_the_votes(curate("vote", tmp_path / "export.json", *ASKED))


def test_an_empty_cell_is_no_vote_from_someone_who_says_no_elsewhere(tmp_path):
    text = "file,annotator,label,threat\na,ann,1,yes\na,bob,1,\nb,ann,0,\nb,bob,0,?\nc,ann,0,no\nc,bob,0,no"
    result = vote(tmp_path, text, "--categories", "threat")
    assert result["category_shares"] == {"a": {"threat": 1}, "c": {"threat": 0}}
    assert (result["categories"][0]["labelled"], result["categories"][0]["positive"]) == (2, 1)


@given(st.lists(st.tuples(*[st.integers(-1, 2)] * 2), max_size=12))
def test_shares_and_agreement_on_classes_agree_with_counting_and_scikit_learn(answers):
    answers = [(0, 1), (1, 2), *answers]
    ballots = [
        (str(at), name, 1, NO_VOTE, answer)
        for at, pair in enumerate(answers)
        for name, answer in zip("ab", pair, strict=True)
    ]
    questions = category_questions(["k:x", "k:y", "k:z"])
    tally = Tally(ballots, str, None, questions)
    shares, summary = count_categories(tally, questions, tally.numbers)
    for number, row in enumerate(summary["categories"]):
        both = [(one == number, other == number) for one, other in answers if NO_VOTE not in (one, other)]
        assert row["kappa"] == pytest.approx(cohen_kappa_score(*zip(*both, strict=True)))
        for at, pair in enumerate(answers):
            cast = 2 - pair.count(NO_VOTE)
            assert shares.get(str(at), {}).get(row["category"]) == (
                pair.count(number) / cast if cast else None
            )


def test_a_wide_sheet_counts_as_the_long_one_does(tmp_path):
    votes = {"a": "110  ", "b": " 000 ", "c": "  101", "d": "1   0", "e": "0 0 1"}
    long = curate("vote", sheet(tmp_path / "long.csv", votes))
    rows = [f"{file},{','.join(cells)},yes,1,0".replace(" ", "NA", 1) for file, cells in votes.items()]
    text = "\n".join(["file,r0,r1,r2,r3,r4,checked,threat,r0 spam", *rows])
    assert vote(tmp_path, text) == long
    assert long["labels"] == {"a": 1, "b": 0, "c": 1, "e": 0} and "shares" not in long


def test_annotators_can_be_named_and_a_column_that_is_left_is_reported(tmp_path, caplog):
    text = "file,ann,bob,cy,label\na,1,1,0,0"
    assert vote(tmp_path, text)["labels"] == {"a": 0}
    assert "not used: 'ann', 'bob', 'cy'" in caplog.text
    assert vote(tmp_path, text, "--annotators", "Ann,Bob,Cy", "--soft-labels")["shares"] == {"a": 2 / 3}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,ann,bob\na,1,1\nb,0,toxc", "", "line 3: in the column bob, 'toxc' is not"),
        ("file,ann,bob\na,1,1", "--annotators ann,bo", "no column 'bo', which --annotators names"),
        ("file,ann,bob\na,1,1", "--annotator-per-file", "leave out --annotator-per-file"),
        ("file,insult,threat\na,1,1", "", "has no column label"),
        ("file,annotator,verdict,sure\na,ann,1,1", "", "has no column label"),
        ("file,ann,bob,ann_threat,cy_threat\na,1,1,1,1", "--categories threat", "whose threat .*'cy_threat'"),
        ("file,label,threat\na,1,1", "--categories thret", "nobody has answered on thret"),
        ("file,label,kind\na,1,hate", "--categories kind", "name each in --categories"),
        ("file,label,kind\na,1,rude", "--categories kind:hate,kind:no", "line 2: .*'rude' is not hate or no"),
        ("file,label,categories\na,1,spam", "--categories threat", "'spam' is not among --categories"),
        ("file,label\na,1", "--categories Text", "cannot be called 'Text'"),
        ("file,label\na,1", '--categories a"b', "cannot be called"),
        ("file,label\na,1", "--categories kind:hate", "needs 2 to 100 exclusive classes"),
        ("file,label\na,1", "--categories kind,kind:hate", "twice"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        vote(tmp_path, text, *options.split())


def test_annotators_are_asked_for_the_categories(tmp_path):
    data = directory(
        tmp_path / "data", [Utterance("a", "s", source=Source(save(tmp_path / "a.wav", noise(1))))]
    )
    curate("annotate", data, tmp_path / "studio", "--tool", "label-studio", *ASKED)
    asked = {
        each.get("name"): (each.get("choice"), [choice.get("value") for choice in each])
        for each in ElementTree.parse(tmp_path / "studio" / "interface.xml").iter("Choices")
    }
    assert asked["categories"] == ("multiple", ["insult", "identity_attack"])
    assert asked["kind"] == ("single-radio", ["hate", "neither"])
    words = ["annotate", data, tmp_path / "sheets", "--annotators", "ann"]
    curate(*words, *ASKED)
    assert list(read_csv(tmp_path / "sheets" / "ann.csv")[0])[3:] == [
        "label",
        "insult",
        "identity_attack",
        "kind",
    ]
    assert_the_votes(vote(tmp_path, SHEETS["long"], "--annotation", tmp_path / "sheets"))
    with pytest.raises(UserError, match="has no column threat and may hold votes"):
        curate(*words, "--categories", "threat")


def test_categories_shares_and_attributes_reach_the_shared_tables(tmp_path):
    clip, ids = Source(save(tmp_path / "a.wav", noise(0.1))), range(80)
    rows = [
        Utterance(
            f"s{at // 4:02}-{at:02}",
            f"s{at // 4:02}",
            letters(at),
            source=clip,
            categories={"loud": 1, "insult": 1},
        )
        for at in ids
    ]
    corpus = directory(
        tmp_path / "corpus",
        rows,
        spk2gender={row.speaker: "fm"[at // 4 % 2] for at, row in enumerate(rows)},
        utt2accent={row.id: "Scottish English" for row in rows[:40]},
    )
    curate("collect", corpus, "--out", collected := tmp_path / "collected")
    # The first of each speaker's rows is toxic to two of three, and an insult to one.
    cells = [f"{row.id},{'1,1,0,1,0,0' if at % 4 == 0 else '0,0,0,0,0,0'}" for at, row in enumerate(rows)]
    text = "\n".join(["file,ann,bob,cy,ann_insult,bob_insult,cy_insult", *cells])
    (tmp_path / "decisions.csv").write_text(f"file,label\n{rows[0].id},toxic")
    options = ["--data", collected, "--out", tmp_path / "labelled", "--decisions", tmp_path / "decisions.csv"]
    vote(tmp_path, text, *options)
    assert set(read_table(tmp_path / "labelled" / "utt2label").values()) == {"0", "1"}
    vote(tmp_path, text, *options, "--categories", "insult")
    curate("sample", tmp_path / "labelled", tmp_path / "sampled", "--sentiment", "none")
    curate("split", tmp_path / "sampled", dataset := tmp_path / "dataset")
    curate("tables", dataset, tables := tmp_path / "tables")
    assert not any(row.attributes for row in read_tables(sorted(tables.glob("*.csv"))))
    with pytest.raises(UserError, match=r"no attribute 'acent'.* 'accent'"):
        write_tables(dataset, tables, ["acent"])
    curate("tables", dataset, tables, "--attributes", "gender,accent")

    assert validate(dataset / "train").faults == []
    kept = {row.id: row for name in ("train", "dev", "test") for row in read_directory(dataset / name)}
    shared = {row.name: row for row in read_tables(sorted(tables.glob("*.csv")))}
    for found in (kept, shared):
        for at, row in enumerate(found[each.id] for each in rows):
            toxic = at % 4 == 0
            assert (row.label, row.share) == (toxic, pytest.approx(2 / 3) if toxic and at else None)
            assert row.categories == pytest.approx({"insult": toxic / 3, "loud": 1})
            assert row.attributes == {"gender": "fm"[at // 4 % 2]} | (
                {"accent": "Scottish English"} if at < 40 else {}
            )
    statistics = curate("stats", dataset, tables, "--out", tmp_path / "statistics")
    for each in statistics.values():
        assert [list(line.values())[:4] for line in each["categories"]] == [
            ["insult", 80, 0, 0.0833],
            ["loud", 80, 80, 1],
        ]
    assert [list(line.values()) for line in read_csv(tmp_path / "statistics" / "dataset.attributes.csv")] == [
        *(
            ["accent", "Scottish English", "40", "10"],
            ["gender", "f", "40", "10"],
            ["gender", "m", "40", "10"],
        )
    ]
