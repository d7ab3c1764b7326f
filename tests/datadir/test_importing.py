import numpy as np
import pytest

from detoxy.audio.decode import measure, read
from detoxy.datadir import importing
from detoxy.datadir.directory import read_directory
from detoxy.datadir.importing import import_table, read_clips
from detoxy.datadir.validate import validate
from detoxy.errors import UserError
from tests.audio.sounds import noise, save
from tests.datadir.support import contents, write_files
from tests.text.workbooks import workbook


@pytest.fixture
def imported(tmp_path):
    for seed, name in enumerate(("a.wav", "b.wav", "x/a.wav", "-my clip.flac")):
        save(tmp_path / "in" / name, noise(2, seed=seed))

    def run(text, **how):
        (tmp_path / "in" / "t.csv").write_text(text, "utf-8")
        import_table(tmp_path / "in" / "t.csv", tmp_path / "out", **how)
        assert validate(tmp_path / "out").faults == []
        return {each.id: each for each in read_directory(tmp_path / "out")}

    return run


def test_the_least_table(imported):
    rows = imported("audio,label\na.wav,toxic\nx\\a.wav,FALSE\n-my clip.flac,0\n")
    assert {key: (row.label, row.text) for key, row in rows.items()} == {
        "a": (1, None),
        "x_a": (0, None),
        "-my_clip": (0, None),
    }
    np.testing.assert_array_equal(read(rows["x_a"].source), noise(2, seed=2))


def test_a_spreadsheets_table_with_spans(imported):
    rows = imported(
        "Call labels\n\nFile;Label;Transcript;Start (s);End (s)\n"
        "a.wav;1;Go, now;0,5;1,125\n;;;;\na.wav;0;;0:00:01;0:00:03\nb.wav;0;hello;;\n"
    )
    assert {key: (row.speaker, row.text, row.duration) for key, row in rows.items()} == {
        "a_00000500-00001125": ("a", "Go, now", 0.625),
        "a_00001000-00003000": ("a", "", 1.0),
        "b": ("b", "hello", 2.0),
    }
    np.testing.assert_array_equal(read(rows["a_00000500-00001125"].source), noise(2)[8000:18000])


@pytest.mark.parametrize(
    ("lines", "ids"),
    [
        ("1_2,1,a.wav,0\n13_1,13,b.wav,1\n", ["1-1_2", "13-13_1"]),
        ("z,Al,a.wav,0\na,Al-b,b.wav,1\n", ["Al-z", "Al_b-a"]),
        ("one,Al B,a.wav,0\ntwo,Bo,b.wav,1\n", ["one", "two"]),
    ],
)
def test_ids_come_to_sort_as_their_speakers_do(imported, lines, ids):
    assert list(imported(f"id,speaker,audio,label\n{lines}")) == ids


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("audio,label\na.wav,1\nb.wav,rude\n", "line 3: in the column label, 'rude' is not a label"),
        ("audio,label\na.wav,1\n./a.wav,0\n", "line 3: a is also on line 2"),
        ("audio,label\na.wav,1\ngone.wav,0\n", r"line 3: .*gone.wav does not exist \(1 of 2 rows"),
        ("audio,label\ntouch ran |,1\n", "line 2: Kaldi would not read"),
        ("audio,label,start,end\na.wav,1,1,1\n", "line 2: the end, 1, is not after"),
        ("audio,label,start,end\na.wav,1,,1\n", "line 2: there is an end but no start"),
        ("audio,label,start,end\na.wav,1,0,1500\n", "are the times in seconds"),
        ("audio,label,start_ms,end_ms\na.wav,1,0,1500\n", "has the column 'start_ms'"),
        ("audio,label,start,duration\na.wav,1,1,0.5\n", "has the column 'duration'"),
        ("audio,label\n", "no rows"),
        (
            "audio,label,speaker\na.wav,1,ann\nb.wav,0,\nx/a.wav,0,bob\n",
            "line 3: the speaker is empty.* merged",
        ),
        ('audio,label,text\na.wav,1,"go\nb.wav,0,hi\nx/a.wav,0,now"\n', "line 2: .* not closed until line 4"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(tmp_path, imported, text, message):
    with pytest.raises(UserError, match=message):
        imported(text)
    assert not (tmp_path / "out").exists()


def test_unreadable_rows_can_be_listed_instead(tmp_path, imported):
    save(tmp_path / "in" / "long.flac", np.zeros(8000 * 601), 8000)
    assert list(imported("audio,label\na.wav,1\ngone.wav,0\nlong.flac,0\n", skip_unreadable=True)) == ["a"]
    gone, long = (tmp_path / "out" / "missing.tsv").read_text().splitlines()
    assert "line 3" in gone and "does not exist" in gone
    assert "line 4: it lasts 601 s" in long


def test_spans_are_decoded_forwards_and_faults_listed_as_in_the_table(tmp_path, imported, monkeypatch):
    order = []
    monkeypatch.setattr(
        importing,
        "measure",
        lambda source: order.append((source.location[-5], source.start)) or measure(source),
    )
    lines = "z.wav,1,0,1\nb.wav,1,1,2\na.wav,1,1,2\nb.wav,0,0,1\na.wav,0,0,1\nc.wav,0,0,1\n"
    assert len(imported(f"audio,label,start,end\n{lines}", skip_unreadable=True)) == 4
    assert order == [("a", 0), ("a", 1), ("b", 0), ("b", 1), ("c", 0), ("z", 0)]
    first, second = (tmp_path / "out" / "missing.tsv").read_text().splitlines()
    assert "line 2" in first and "line 7" in second


def test_an_edited_table_refreshes_only_what_changed(tmp_path, imported):
    out = tmp_path / "out"
    imported("audio,label,text\na.wav,1,hi\ngone.wav,0,\n", skip_unreadable=True)
    write_files(out, notes="mine", utt2corpus="a calls\n")
    written = (out / "wav.scp").stat().st_mtime_ns
    [row] = imported("audio,label\na.wav,0\n").values()
    assert (row.label, row.text, row.corpus) == (0, None, "calls")
    assert (out / "notes").read_text() == "mine" and (out / "wav.scp").stat().st_mtime_ns == written
    assert not (out / "missing.tsv").exists() and not (out / ".backup").exists()


def test_changes_by_hand_are_kept_in_a_backup(tmp_path, imported, caplog):
    imported("audio,label,text\na.wav,1,hi\n")
    for number, text in enumerate(("a high\n", "a higher\n"), 1):
        write_files(tmp_path / "out", text=text)
        assert imported("audio,label,text\na.wav,0,hi\n")["a"].text == "hi"
        assert contents(tmp_path / "out" / ".backup" / str(number)) == {"text": text}
    assert "your changes to text; a copy is in" in caplog.text


def test_another_tables_import_is_kept_in_a_backup(tmp_path, imported):
    imported("audio,label\na.wav,1\n")
    before = read_directory(tmp_path / "out")
    import_table(write_files(tmp_path / "in", other="audio,label\nb.wav,0\n") / "other", tmp_path / "out")
    assert [row.id for row in read_directory(tmp_path / "out")] == ["b"]
    assert read_directory(tmp_path / "out" / ".backup" / "1") == before


def test_an_import_that_left_no_record_is_known_by_its_recordings(tmp_path, imported):
    imported("audio,label\na.wav,1\n")
    (tmp_path / "out" / ".import.json").unlink()
    assert imported("audio,label\na.wav,0\n")["a"].label == 0
    assert contents(tmp_path / "out" / ".backup" / "1") == {"utt2label": "a 1\n"}


def test_somebody_elses_directory_is_left_alone(tmp_path, imported):
    before = contents(write_files(tmp_path / "out", wav="a /data/a.wav\n", utt2spk="a a\n"))
    with pytest.raises(UserError, match=r"already has a different wav\.scp"):
        imported("audio,label\na.wav,0\n")
    assert contents(tmp_path / "out") == before


def test_merged_cells_count_for_each_of_their_rows(tmp_path):
    rows = [
        ["Calls"],
        ["speaker", "audio", "label"],
        ["ann", "a", 1],
        [None, "b", 0],
        ["bob", "c", 0],
        [None, "d"],
    ]
    table = workbook(tmp_path / "t.xlsx", ["A1:C1", "A3:A4", "A5:A6", "C5:C6"], one=rows)
    clips = [(each.speaker, each.label) for each in read_clips(table)]
    assert clips == [("ann", 1), ("ann", 0), ("bob", 0), ("bob", 0)]


@pytest.mark.parametrize(("speakers", "line"), [("ann,,bob,bob,", 3), ("ann,ann,", 4), (",ann,", 2)])
def test_an_empty_speaker_among_named_ones_is_never_a_new_speaker(tmp_path, speakers, line):
    rows = (f"{number}.wav,1,{name}\n" for number, name in enumerate(speakers.split(",")))
    (tmp_path / "t.csv").write_text("audio,label,speaker\n" + "".join(rows))
    with pytest.raises(UserError, match=f"line {line}: the speaker is empty"):
        read_clips(tmp_path / "t.csv")


def test_speakers_who_may_be_one_person_are_pointed_out(imported, caplog):
    rows = imported("audio,label,speaker\na.wav,1,Ann\nb.wav,0,ann.\nx/a.wav,0,bob\n")
    assert len({row.speaker for row in rows.values()}) == 3
    assert "Speakers such as 'Ann' and 'ann.' differ only in case or punctuation" in caplog.text
