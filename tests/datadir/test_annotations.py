"""Shares, annotators, classes, categories and attributes as the columns of a table."""

import csv
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.datadir.columns import LabelColumns
from detoxy.datadir.directory import read_directory
from detoxy.datadir.importing import import_table, read_clips
from detoxy.datadir.validate import validate
from detoxy.errors import UserError
from tests.datadir.support import contents, write_files
from tests.text.workbooks import workbook


def read(folder, header, *lines, **columns):
    """The share and the categories of each line, in a table that has a column audio in front."""
    rows = [f"audio;{header}", *(f"{at}.wav;{line}" for at, line in enumerate(lines))]
    (folder / "t.csv").write_text("\n".join(rows), "utf-8")
    clips = read_clips(folder / "t.csv", LabelColumns(**{name: [each] for name, each in columns.items()}))
    assert [clip.label for clip in clips] == [(clip.share or clip.label) >= 0.5 for clip in clips]
    return [(clip.label if clip.share is None else clip.share, clip.categories) for clip in clips]


@pytest.mark.parametrize(
    ("cell", "share"),
    [
        *((cell, 0.67) for cell in ("0.67", "0,67", ".67", "67%", "67\xa0%", "6,7E-01")),
        *((cell, 2 / 3) for cell in ("2/3", "2 / 3", "⅔")),
        *((cell, 1) for cell in ("1,000", "100 %", "3/3", "Yes", "TRUE")),
    ],
)
def test_a_share_however_it_is_typed(tmp_path, cell, share):
    assert read(tmp_path, "label;insult", f"{cell};{cell}", categories="insult") == [
        (share, {"insult": share})
    ]


def test_an_empty_cell_is_unknown_and_not_0(tmp_path):
    lines = ["1;1;", "0;0;0", "1;n/a;0,5", "0;NA", "0"]
    assert read(tmp_path, "Label;Insult;Identity attack", *lines, categories="insult, identity_attack") == [
        (1, {"insult": 1}),
        (0, {"insult": 0, "identity_attack": 0}),
        (1, {"identity_attack": 0.5}),
        (0, {}),
        (0, {}),
    ]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("label_1;label_2;label_3;threat_1;threat_2", {"categories": "threat"}),
        ("Annotator 1;Annotator 2;Annotator 3;annotator1_threat;annotator2_threat", {"categories": "threat"}),
        ("toxic (Al);toxic (Bo);toxic (Cy);Threat: Al;Threat: Bo", {"categories": "threat"}),
        ("al;bo;cy;x;y", {"label": "al,bo,cy", "categories": "threat=x+y"}),
    ],
)
def test_a_column_for_each_annotator(tmp_path, header, columns):
    assert read(tmp_path, header, "1;yes;0;1;0", "0;;1;;1", "0;0;0;;", **columns) == [
        (2 / 3, {"threat": 0.5}),
        (0.5, {"threat": 1}),
        (0, {}),
    ]


@pytest.mark.parametrize(
    "header",
    [
        "label_1;label_2;label_final;insult_1;insult_2;insult_majority",
        "toxic_1;toxic_2;non_toxic;insult_1;insult_2;insult_pred",
        "rater 1;rater 2;rater agreement;insult_1;insult_2;insult count",
    ],
)
def test_a_column_that_sums_the_votes_up_is_no_vote(tmp_path, header):
    assert read(tmp_path, header, "0;0;1;1;0;1", categories="insult") == [(0, {"insult": 0.5})]


def test_a_heading_that_declares_itself_can_be_named_too(tmp_path):
    header = "label;category:insult;category:LGBTQ+;attribute:room"
    assert read(tmp_path, header, "1;1;0;hall") == [(1, {"insult": 1, "lgbtq_": 0})]
    assert read(tmp_path, header, "1;1;0;hall", categories="insult") == [(1, {"insult": 1})]
    (clip,) = read_clips(tmp_path / "t.csv", LabelColumns(attributes=["room"]))
    assert clip.attributes == {"room": "hall"}


def test_a_class_may_have_a_comma(tmp_path):
    (_, first), _ = read(tmp_path, "label;rude", "1;Yes, very", "0;Yes, a bit", categories="rude")
    assert first == {"rude:yes_very": 1, "rude:yes_a_bit": 0}


def test_what_may_be_private_is_no_attribute_unless_it_is_named(tmp_path):
    header = "label;speaker;room;Checked by;annotator;who;from;before"
    lines = [
        f"{at % 2};s{at % 4};{one};{one};{one};person {at % 4};{one}@example.org;{one * 70}"
        for at, one in enumerate("aaaabbbb")
    ]
    read(tmp_path, header, *lines)
    assert read_clips(tmp_path / "t.csv")[0].attributes == {"room": "a"}
    named = read_clips(tmp_path / "t.csv", LabelColumns(attributes=["annotator"]))
    assert named[0].attributes == {"annotator": "a"}


def test_a_category_does_not_take_the_annotators_of_a_longer_one(tmp_path):
    header = "label;sex_1;sex_2;sex_talk_1;sex_talk_2"
    assert read(tmp_path, header, "1;0;0;1;0", categories="sex,sex_talk") == [
        (1, {"sex": 0, "sex_talk": 0.5})
    ]


def test_exclusive_classes(tmp_path):
    def classes(*shares):
        return dict(zip(("class:hate_speech", "class:neither", "class:offensive"), shares, strict=True))

    lines = ["Hate speech;offensive", "neither.;NEITHER", "offensive;neither"]
    expected = [(1, classes(0.5, 0, 0.5)), (0, classes(0, 1, 0)), (0.5, classes(0, 0.5, 0.5))]
    assert read(tmp_path, "label_a;label_b", *lines) == expected
    counts = "class:hate_speech,class:offensive,class:neither"
    assert (
        read(tmp_path, "hate_speech;offensive;neither", "2;2;0", ";;3", "0,0;0,5;0,5", categories=counts)
        == expected
    )
    assert [share for share, _ in read(tmp_path, "class", "0", "1", "2.0", harmless="2")] == [1, 1, 0]
    assert read(tmp_path, "label", "offensive", "not offensive") == [(1, {}), (0, {})]
    assert read(tmp_path, "label;target", "1;group", "0;", "1;Person", categories="target") == [
        (1, {"target:group": 1, "target:person": 0}),
        (0, {}),
        (1, {"target:group": 0, "target:person": 1}),
    ]


@pytest.mark.parametrize(
    ("header", "lines", "columns", "shares"),
    [
        ("a;b", ["0;0", "0,3;0,6", ";1", "0;"], {"categories": "a,b"}, [0, 0.6, 1, 0]),
        (
            "hate;rude;neither",
            ["1;0;0", "0;0;1", "0,3;0,3;0,4"],
            {"categories": "hate,rude,neither"},
            [1, 0, 0.6],
        ),
        ("kind", ["rant", "joke", "slur"], {"categories": "kind", "harmless": "Joke"}, [1, 0, 1]),
    ],
)
def test_with_no_label_the_categories_give_it(tmp_path, header, lines, columns, shares):
    assert [share for share, _ in read(tmp_path, header, *lines, **columns)] == shares


@pytest.mark.parametrize(
    ("header", "lines", "columns", "message"),
    [
        ("label", ["hate", "spam", "neither"], {}, r"line 3: .*'spam'.*\(hate, neither, spam\).* --harmless"),
        ("label", ["0", "1", "2"], {}, "line 4: .* '2' is not a label.* --harmless"),
        ("label", ["hate", "neither"], {"harmless": "nether"}, "'nether', which is no class"),
        ("label", ["1", ""], {}, "line 3: there is no label in 'label'"),
        ("label;insult", ["1;67"], {"categories": "insult"}, "line 2: in the column insult, '67' is not"),
        ("label;insult", ["1;x", "0;"], {"categories": "insult"}, "line 2: .*'x'.* empty cell means"),
        ("label;insult", ["1;3/2"], {"categories": "insult"}, "'3/2' is not"),
        ("label;insult", ["1;1"], {"categories": "insults"}, "no column 'insults'.* did you mean 'insult'"),
        ("label;a;A", ["1;1;0"], {"categories": "b=a+c"}, "no column 'c'"),
        ("label;a;a", ["1;1;0"], {"categories": "a"}, "two columns for a"),
        ("a;b", ["1;0", ";"], {"categories": "a,b"}, "line 3: there is no label, and no category"),
        ("kind", ["rant", "joke"], {"categories": "kind"}, r"\(joke, rant\) with --harmless"),
        ("a;b", ["0,2;0,3"], {"categories": "k:a,k:b"}, "line 2: .* add up to 0.5"),
        ("label_1;label_2;label_confidence", ["1;0;0,9"], {}, "label_confidence, '0,9' is no annotator's"),
        ("label_insult;label_threat", ["1;0"], {}, "has no column label; .* --categories"),
        ("gold_label;predicted_label", ["0;1"], {}, "has no column label; .* --label"),
        ("label;kind", ["1;insult", "1;threat, insult"], {"categories": "kind"}, "line 3: .* lists several"),
        ("label", ["['hate']", "['hate', 'spam']", "[]"], {}, "line 3: .* lists several"),
        ("label;Q1: insult", ["0;0"], {"categories": "Q1: insult"}, "not exclusive, .* NAME=COLUMN"),
        ("label;dur", ["1;long"], {"attributes": "dur"}, "cannot be called 'dur'"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, header, lines, columns, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, header, *lines, **columns)


@given(
    st.lists(st.lists(st.sampled_from([0, 1, None]), min_size=3, max_size=3), min_size=1, max_size=4),
    st.permutations(range(5)),
    st.sampled_from(",;\t"),
)
def test_a_share_is_that_of_the_votes_given(tmp_path_factory, votes, order, separator):
    table = [["text", "label", "insult 1", "insult 2", "insult 3"], *(["go", 1, *row] for row in votes)]
    with (path := tmp_path_factory.getbasetemp() / "votes.csv").open("w", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows([row[at] for at in order] for row in table)
    cast = [[vote for vote in row if vote is not None] for row in votes]
    assert [dict(clip.categories) for clip in read_clips(path, LabelColumns(categories=["insult"]))] == [
        {"insult": float(Fraction(sum(row), len(row)))} if row else {} for row in cast
    ]


TEXTS = [
    ["text", "label", "insult", "Accent", "Game mode", "notes", "threat"],
    ["You fool", 0.75, True, "US", "duel", "check", 0],
    ["hello", 0, None, "us", "duel", None, 0],
    ["Hello", 0, False, None, "team", None, 0],
    ["bye", 0, 0.25, "US", "team", None, 1],
]


def test_a_table_of_text_with_every_column_accounted_for(tmp_path, caplog):
    table, out = workbook(tmp_path / "t.xlsx", one=TEXTS), tmp_path / "out"
    done = import_table(table, out, columns=LabelColumns(categories=["insult"]))
    assert (done.categories, done.attributes) == (
        {"insult": {"known": 3, "yes": 1}},
        {"accent": 1, "game_mode": 2},
    )
    assert "kept as attributes: 'Accent', 'Game mode'" in caplog.text
    assert "not used: 'notes', 'threat'" in caplog.text
    assert validate(out).faults == [] and not (out / "wav.scp").exists()
    rows = {row.text: row for row in read_directory(out)}
    assert rows["hello"].speaker == rows["Hello"].speaker != rows["bye"].speaker
    assert (rows["You fool"].share, rows["You fool"].categories) == (0.75, {"insult": 1})
    assert rows["hello"].attributes == {"accent": "US", "game_mode": "duel"}

    # Another choice of columns removes what import wrote, and leaves what the user added.
    write_files(out, spk2age=f"{rows['bye'].speaker} 30\n")
    import_table(table, out, columns=LabelColumns(attributes=["mode=game mode"]))
    assert {name for name in contents(out) if name[3] == "2"} == {
        "utt2spk",
        "spk2utt",
        "utt2label",
        "utt2mode",
        "spk2age",
    }


def test_recordings_under_another_heading_do_not_make_a_table_of_text(tmp_path):
    with pytest.raises(UserError, match="if 'clip' names the files, call it audio"):
        read_clips(write_files(tmp_path, t="clip,text,label\na.WAV,hi,1\n") / "t")
