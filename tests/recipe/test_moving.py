import shutil
from dataclasses import make_dataclass
from pathlib import Path

import pytest

from detoxy.datadir.directory import read_table
from detoxy.errors import UserError
from detoxy.files import Shard, gather_parts, write_lines
from detoxy.preparation.coverage import check_audio, prepare_audio
from detoxy.recipe.records import Records
from detoxy.recipe.step import Step
from detoxy.workdir import Layout
from tests.datadir.support import contents, write_files

Settings = make_dataclass("Settings", [("folder", Path)])


def reading(work):
    folder = work / "data" / "local" / "train"
    return Step("read", inputs=[folder / "wav.scp"], settings=Settings(folder))


def opened(work):
    (records := Records(Layout(work))).claim([reading(work)])
    return records


@pytest.fixture
def work(tmp_path):
    work = tmp_path / "my wörk"
    records = opened(work)
    wav = f"a {work}/synthetic/a.wav\nb {work}2/synthetic/b.wav\nc {work}/mine/c.wav\n"
    write_files(work / "data/local/train", wav=wav, utt2spk="a a\nb b\nc c\n")
    write_lines(work / "data/train/fbank/000000.part", [f"a {work}/data/train/fbank/000000.ark:2"])
    records.begin(reading(work))
    records.end(reading(work), "done")
    return work


@pytest.mark.parametrize("name", ["elsewhere", "my wörk 2", "my wörk/data/inner", r"back\1 (slash)"])
def test_a_copy_is_fresh_and_names_its_own_files_alone(work, tmp_path, name):
    before = contents(work / "data/local/train")
    copy = Path(shutil.move(shutil.copytree(work, tmp_path / "scratch"), tmp_path / name))
    assert Records(Layout(copy)).why_due(reading(copy)) is None
    assert contents(copy / "data/local/train") == before
    records = opened(copy)
    table = read_table(copy / "data/local/train/wav.scp")
    assert table == {
        "a": f"{copy}/synthetic/a.wav",
        "b": f"{work}2/synthetic/b.wav",
        "c": f"{work}/mine/c.wav",
    }
    assert read_table(copy / "data/train/fbank/000000.part") == {"a": f"{copy}/data/train/fbank/000000.ark:2"}
    assert contents(work / "data/local/train") == before
    assert records.why_due(reading(copy)) is None


def test_a_folder_can_move_twice_and_a_changed_table_still_counts(work, tmp_path):
    for name in ("second", "third"):
        work = work.rename(tmp_path / name)
        assert opened(work).why_due(reading(work)) is None
    table = work / "data/local/train/wav.scp"
    assert read_table(table)["a"] == f"{tmp_path}/third/synthetic/a.wav"
    table.write_text(table.read_text().replace("a.wav", "z.wav"))
    assert opened(work).why_due(reading(work)) == "data/local/train/wav.scp changed"


def test_the_checks_of_the_audio_hold_after_a_move(work, tmp_path):
    lengths = {"a": 1, "b": 2, "c": 3}
    check_audio([work / "data/local/train"], work / "parts", Shard(), lambda row, _: lengths[row.id])
    gather_parts(work / "parts", work / "checks")
    opened(work := work.rename(tmp_path / "moved"))
    prepare_audio([work / "data/local/train"], work / "checks", work / "data/coverage.tsv")
    assert read_table(work / "data/train/utt2dur") == {"a": "1", "b": "2", "c": "3"}


def test_a_copy_that_shares_a_linked_folder_with_the_original_is_refused(work, tmp_path):
    (tmp_path / "other disk").mkdir()
    (work / "dump").symlink_to(tmp_path / "other disk")
    with pytest.raises(UserError, match="would write over the original"):
        opened(shutil.copytree(work, tmp_path / "copy", symlinks=True))
    moved = work.rename(tmp_path / "moved")
    assert opened(moved).why_due(reading(moved)) is None
