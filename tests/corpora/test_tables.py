import csv
import io
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.corpora import tables
from detoxy.corpora.corpus import LabelledRow
from detoxy.corpora.repair import repair
from detoxy.corpora.tables import read_tables
from detoxy.errors import UserError
from tests.corpora.standins import HEADER, write_table


def damage(text):
    """What happened to the release."""
    return text.encode().decode("cp850").encode("cp1252", errors="replace").decode("cp1252")


def texts(path):
    return [row.text for row in read_tables([path])]


@given(st.text("ab ?’‘“”—–…♪♫"))
def test_repair_undoes_the_damage_and_leaves_sound_text(text):
    assert repair(damage(text), "meld") == text == repair(text, "meld")


@pytest.mark.parametrize("mark", "’—…‘")
def test_twice_damaged_marks(mark):
    assert repair(damage(f"a{mark}b".encode().decode("cp1252")), "meld") == f"a{mark}b"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_release_is_repaired_however_it_was_saved(tmp_path, encoding, newline):
    lines = [
        ",".join(HEADER),
        f'MELD,dev_dia1_utt1,"{damage("It’s")}{newline}",1,,',
        "MELD,dev_dia1_utt2,Oh,0,,",
    ]
    (tmp_path / "t.csv").write_bytes(newline.join(lines).encode(encoding))
    assert texts(tmp_path / "t.csv") == ["It’s", "Oh"]


def test_utf8_rows_appended_to_the_release_keep_their_letters(tmp_path):
    released = f"{','.join(HEADER)}\nMELD,dev_dia1_utt1,{damage('It’s')},1,,\n".encode("cp1252")
    (tmp_path / "t.csv").write_bytes(released + "MELD,dev_dia1_utt2,“Déjà” voilà,0,,\n".encode())
    assert texts(tmp_path / "t.csv") == ["It’s", "“Déjà” voilà"]


def test_other_tables_are_left_as_they_are(tmp_path):
    kept = ["ÔÇÖ is mojibake &gt; <c>", "How much?£5, señor?"]
    write_table(tmp_path / "t.csv", [("mine", "a", kept[0], 0), ("Common Voice", "b", kept[1], 1)])
    assert texts(tmp_path / "t.csv") == kept


def test_subtitle_markup_goes_without_splitting_words():
    assert repair("&gt;&gt;<00:00:01.601><c>HE</c><00:00:01.634><c>LLO</c>", "socialiq") == ">>HELLO"


def test_rows_that_excel_appended_to_the_release_keep_their_letters(tmp_path):
    lines = f"{','.join(HEADER)}\nMELD,dev_dia1_utt1,{damage('It’s')},1,,\nmine,a,It’s a café,1,,\n"
    (tmp_path / "t.csv").write_text(lines, "cp1252")
    assert texts(tmp_path / "t.csv") == ["It’s", "It’s a café"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no rows"),
        ([("mine", "a", "x", 2)], "line 2: in the column label2a"),
        ([("mine", "a b", "x", 1)], "line 2: FileName is 'a b'"),
        ([("", "a", "x", 1)], "line 2: Dataset is empty"),
        ([("mine", "a", "x", 1), ("mine", "a", "y", 0)], "line 3: a is already on line 2"),
        ([("CMU-MOSEI", "1234_0", "x", 1, "soon", 2)], "line 2: in the column starting"),
    ],
)
def test_faults_name_their_line(tmp_path, rows, message):
    write_table(tmp_path / "t.csv", rows)
    with pytest.raises(UserError, match=message):
        read_tables([tmp_path / "t.csv"])


def test_the_whole_release(shared_data, tmp_path):
    paths = [shared_data / "detoxy-b" / f"{name}.csv" for name in ("train", "valid", "test")]
    rows = read_tables(paths)
    assert (len(rows), sum(row.label for row in rows)) == (16976, 4256)
    letters = Counter(letter for row in rows for letter in row.text if not letter.isascii())
    assert set(letters) <= set("’‘“”—–…♪♫äßÜáéíō\ufffd")
    assert letters["\ufffd"] == 2
    assert not [row for row in rows if re.search("<|&gt;", row.text)]
    # As a spreadsheet would save it again.
    with (tmp_path / "t.csv").open("w", encoding="utf-8-sig", newline="") as stream:
        released = io.StringIO(paths[0].read_bytes().decode("cp1252"), newline="")
        csv.writer(stream, delimiter=";").writerows(csv.reader(released))
    assert read_tables([tmp_path / "t.csv"]) == rows[:11824]


def test_shares_categories_and_attributes_come_back_from_a_written_table(tmp_path):
    rows = [
        LabelledRow(
            "mine",
            "a",
            "x",
            1,
            None,
            None,
            2 / 3,
            {"insult": 0.5, "kind:a": 0.25, "kind:b": 0.75},
            {"age": "20"},
        ),
        LabelledRow("mine", "b", "y", 0, attributes={"mood": "=glad"}),
    ]
    tables.write_table(tmp_path / "t.csv", rows)
    assert read_tables([tmp_path / "t.csv"]) == rows
    tables.write_table(tmp_path / "t.csv", [LabelledRow("mine", "a", "x", 1)])
    assert (tmp_path / "t.csv").read_text() == f"{','.join(HEADER)}\nmine,a,x,1,,\n"
