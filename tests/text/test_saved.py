import json
from datetime import time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.corpora.tables import read_tables
from detoxy.curation.answers import Survey
from detoxy.curation.dataset import read_terms
from detoxy.curation.exports import read_ballots
from detoxy.datadir.importing import read_clips
from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores
from detoxy.text.saved import read_saved
from detoxy.text.table import read_rows
from tests.text.workbooks import FORMS, save_as, workbook

TEXT = "It’s a “café”, Zoë; €5"


@pytest.mark.parametrize("form", FORMS)
def test_every_reader_takes_what_excel_saves(tmp_path, form):
    def saved(*rows):
        return save_as(form, tmp_path / "t", rows)

    [clip] = read_clips(saved(("audio", "label", "text", "speaker", "start"), ("a.wav", True, TEXT, 7, 0.5)))
    assert (clip.label, clip.text, clip.speaker, clip.source.start) == (1, TEXT, "7", 0.5)
    [row] = read_tables([saved(("Dataset", "FileName", "text", "label2a"), ("mine", 12, TEXT, 0))])
    assert (row.name, row.text, row.label) == ("12", TEXT, 0)
    votes = saved(("file", "annotator", "label"), ("a.wav", "José", "toxic"), ("b.wav", "José", 0))
    ballots = [each[:3] for each in read_ballots([votes], Survey(), False)]
    assert ballots == [("a.wav", "José", 1), ("b.wav", "José", 0)]
    for header in ([("id", "score")], []):
        assert read_scores(saved(*header, ("café", 1e-5), (12, 1))) == {"café": 1e-5, "12": 1}
    assert read_terms(saved(["don’t"], ["shut up"])) == ["don't", "shut up"]


ENGLISH = "a.wav;0;I would rather that you did not say such things to me\n"
LANGUAGES = {
    "cp1250": "Zamknij się, głupi człowieku. Nie chcę już więcej słuchać tego, co masz mi do powiedzenia. "
    "Proszę się stąd wynieść i już nigdy nie przychodzić do naszego domu ani nie dzwonić",
    "cp1251": "Заткнись, ты идиот. Я больше не хочу слушать то, что ты мне говоришь каждый день",
    "cp1254": "Çok sıkıcı bir iş değil. Artık senin söylediklerini dinlemek istemiyorum, başka bir şey anlat",
    "cp932": "ばかげたゲームだ、黙れ。あなたの言うことはもう聞きたくないので、ここから出ていってください",
    "gbk": "闭嘴，你这个白痴。我不想再听你说的话了，请你现在就从这里出去，以后不要再来找我们",
    "utf-16-le": "चुप कर",
}


@pytest.mark.parametrize("rows", [0, 100])
@pytest.mark.parametrize(("encoding", "text"), LANGUAGES.items())
def test_the_code_pages_of_other_languages(tmp_path, caplog, encoding, text, rows):
    (tmp_path / "t").write_text(f"audio;label;text\n{ENGLISH * rows}a.wav;1;{text}\n", encoding)
    assert [row["text"] for row in read_rows(tmp_path / "t", ["text"])][-1] == text
    assert ("is read as" in caplog.text) == (encoding != "utf-16-le")


@pytest.mark.parametrize("rows", [0, 100])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1250", "Łukasz"), ("cp1251", "Иван"), ("cp1252", "£5"), ("cp1252", "naïve")],
)
def test_a_word_that_does_not_show_its_code_page_is_not_guessed_at(tmp_path, encoding, word, rows):
    (tmp_path / "t").write_text(f"{ENGLISH * rows}b.wav;0;{word}\n", encoding)
    with pytest.raises(UserError, match=r"too little text to show its code page.*CSV UTF-8"):
        read_saved(tmp_path / "t")


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"])), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_unicode_is_never_taken_for_something_else(tmp_path_factory, text, encoding):
    (path := tmp_path_factory.getbasetemp() / "unicode").write_text(f"id,text\n1,{text}\n", encoding)
    assert list(read_saved(path)) == ["id,text\n", f"1,{text}\n"]


@pytest.mark.parametrize("rows", [0, 3, 10000])
@pytest.mark.parametrize("word", ["señor", "it’s", "“no”…", "Søren", "até amanhã", "crème", "Größe"])
def test_a_lone_word_in_windows_1252(tmp_path, word, rows):
    (tmp_path / "t").write_text("a.wav,0,good morning\n" * rows + f"b.wav,0,{word}\n", "cp1252")
    assert list(read_saved(tmp_path / "t"))[-1] == f"b.wav,0,{word}\n"


def test_an_export_in_utf16_is_json_whatever_its_name(tmp_path):
    choice = {"from_name": "toxicity", "type": "choices", "value": {"choices": ["toxic"]}}
    task = {"data": {"file": "é.wav"}, "annotations": [{"completed_by": 1, "result": [choice]}]}
    (tmp_path / "export").write_text(json.dumps([task], indent=2, ensure_ascii=False), "utf-16")
    [(file, _, vote, _)] = read_ballots([tmp_path / "export"], Survey(), False)
    assert (file, vote) == ("é.wav", 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,“é”\n".encode() + "2,é\n".encode("cp1252"), "line 3 is not UTF-8, though"),
        ("id,text\n1,é\n".encode() + "2,it’s\n".encode("cp1252"), "line 3 is not UTF-8, though"),
        ("id,text\n1,é\n2,é".encode()[:-1], "cut off"),
        (bytes(range(256)), "neither a workbook nor text"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_saved(tmp_path / "t")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t").open("wb") as stream:
        stream.truncate(3 * 10**9)
    with pytest.raises(UserError, match="larger than 2000 MB"):
        read_saved(tmp_path / "t")


def cells(path):
    return [(row.line, row["audio"], row["label"]) for row in read_rows(path, ["audio", "label"])]


def test_cells_are_read_as_they_are_shown_and_rows_keep_their_numbers(tmp_path):
    values = [1.0, 0.1 + 0.2, 123456789012345, "007", time(0, 1, 23, 500000), timedelta(hours=25), "#N/A"]
    rows = [
        [],
        [None, "audio", "label"],
        [None, '"two\nlines\t', "x"],
        *([None, "a", each] for each in values),
    ]
    shown = ["1", "0.3", "123456789012345", "007", "00:01:23.500000", "90000", "#N/A"]
    assert cells(workbook(tmp_path / "t.xlsx", one=rows)) == [
        (3, '"two lines', "x"),
        *((line, "a", each) for line, each in enumerate(shown, 4)),
    ]


def test_a_csv_that_the_spreadsheet_left_in_one_column(tmp_path):
    assert cells(workbook(tmp_path / "t.xlsx", one=[["audio,label"], ['"a, b",1']])) == [(2, "a, b", "1")]


def test_the_sheet_with_the_table_is_found_and_two_are_not_chosen_between(tmp_path):
    sheets = {
        "notes": [["Read me"]],
        "old": [["audio", "label"], ["a", 0]],
        "new": [["audio", "label"], ["a", 1]],
    }
    assert cells(workbook(tmp_path / "t.xlsx", hidden=["old"], **sheets)) == [(2, "a", "1")]
    with pytest.raises(UserError, match="each of the sheets 'old', 'new'"):
        cells(workbook(tmp_path / "t.xlsx", **sheets))
    with pytest.raises(UserError, match="has no column label;"):
        cells(workbook(tmp_path / "t.xlsx", empty=[], one=[["audio", "text"]]))
