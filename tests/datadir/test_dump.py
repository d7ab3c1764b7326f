from pathlib import Path

import numpy as np
import pytest

from detoxy.audio import MissingProgram
from detoxy.audio.source import Source
from detoxy.datadir.archive import read_index
from detoxy.datadir.directory import Utterance, read_directory, write_directory
from detoxy.datadir.validate import validate
from detoxy.errors import UserError
from tests.audio.sounds import noise, save, sphere, tone
from tests.datadir.support import dump, write_files


def directory(tmp_path, *paths):
    rows = [Utterance(f"u{at}", "s", source=Source(str(path))) for at, path in enumerate(paths)]
    write_directory(tmp_path / "data", rows)
    return tmp_path / "data"


@pytest.fixture
def spans(tmp_path):
    path = save(tmp_path / "call.wav", np.stack([noise(10, seed=0), noise(10, seed=1)], axis=1))
    rows = [
        Utterance(
            f"u{at:03d}", "s", source=Source(path, at / 10, (at + 1) / 10, at % 2), recording=f"r{at % 2}"
        )
        for at in range(100)
    ]
    write_directory(tmp_path / "data", rows)
    return tmp_path / "data"


@pytest.mark.parametrize(("speech", "magic"), [(False, b"RIFF"), (True, b"fLaC")])
def test_each_clip_is_its_span_and_channel(tmp_path, spans, speech, magic):
    clips = read_index(dump(spans, tmp_path / "dump", speech=speech))
    assert [(clip.id, clip.samples) for clip in clips] == [(f"u{at:03d}", 1600) for at in range(100)]
    for at, clip in enumerate(clips):
        np.testing.assert_array_equal(clip.read(), noise(10, seed=at % 2)[at * 1600 :][:1600])
    assert clips[0].archive.read_bytes().startswith(b"u000 " + magic)
    assert len(list((tmp_path / "dump").rglob("*.ark"))) == 4


def test_the_result_depends_neither_on_the_tasks_nor_on_a_kill(tmp_path, spans):
    one, three = dump(spans, tmp_path / "one"), dump(spans, tmp_path / "three", tasks=3)
    finished = (three / "audio" / "000000.ark").stat().st_mtime_ns
    (three / "parts" / "000002.part").unlink()
    dump(spans, three, tasks=2)
    assert (three / "audio" / "000000.ark").stat().st_mtime_ns == finished
    for name in ("index", "audio/000002.ark"):
        assert (one / name).read_bytes() == (three / name).read_bytes()


def test_a_command_runs_once_for_all_its_segments(tmp_path):
    path, calls = save(tmp_path / "a.wav", noise(4)), tmp_path / "calls"
    data = write_files(
        tmp_path / "data",
        wav="".join(f"r{at} echo {at} >> '{calls}'; cat '{path}' |\n" for at in (0, 1)),
        segments="".join(f"u{at:02d} r{at % 2} {at / 10} {at / 10 + 0.1}\n" for at in range(30)),
    )
    assert len(read_index(dump(data, tmp_path / "dump"))) == 30
    assert calls.read_text() == "0\n1\n"


def test_an_unreadable_clip_is_listed_in_a_speech_set_and_stops_a_labelled_one(tmp_path):
    (tmp_path / "empty.mp3").touch()
    data = directory(tmp_path, tmp_path / "empty.mp3", save(tmp_path / "a.wav", noise(1)))
    out = dump(data, tmp_path / "speech", speech=True)
    assert (out / "missing.tsv").read_text() == f"u0\t{tmp_path}/empty.mp3 is empty\n"
    np.testing.assert_array_equal(read_index(out)[0].read(), noise(1))
    with pytest.raises(UserError, match=r"u0 .* is empty"):
        dump(data, tmp_path / "labelled")
    (tmp_path / "a.wav").unlink()
    with pytest.raises(UserError, match="no clip of none could be read"):
        read_index(dump(data, tmp_path / "none", speech=True))


def test_a_corpus_is_not_dropped_for_want_of_sph2pipe(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    data = directory(tmp_path, sphere(tmp_path / "a.sph", "ulaw,embedded-shorten-v2.00", b"ajkg"))
    with pytest.raises(MissingProgram):
        dump(data, tmp_path / "dump", speech=True)


def test_the_telephone_band(tmp_path):
    data = directory(tmp_path, *(save(tmp_path / f"{hz}.wav", tone(hz, 5)) for hz in (60, 1000, 6000)))
    clips = read_index(dump(data, tmp_path / "dump", speech=True, telephone=True))
    assert [clip.samples for clip in clips] == [80000] * 3
    levels = [clip.read()[2000:-2000].std() * 2**0.5 for clip in clips]
    assert levels == pytest.approx([0, 0.5, 0], abs=0.005)


def test_a_corpus_is_not_dropped_for_want_of_the_program_of_a_command(tmp_path):
    data = write_files(tmp_path / "data", wav="a no-such-decoder a.flac |\n")
    with pytest.raises(
        MissingProgram, match=r"`no-such-decoder a\.flac` needs a program that is not on PATH"
    ):
        dump(data, tmp_path / "dump", speech=True)


@pytest.mark.parametrize("speech", [False, True])
def test_a_directory_that_names_offsets_in_an_archive(tmp_path, spans, speech):
    clips = read_index(dump(spans, tmp_path / "first", speech=speech))[:3]
    data = write_files(
        tmp_path / "archived",
        wav="".join(f"{clip.id} {clip.archive.relative_to(tmp_path)}:{clip.offset}\n" for clip in clips),
        utt2spk="".join(f"{clip.id} s\n" for clip in clips),
    )
    assert validate(data).faults == []
    write_directory(tmp_path / "copy", read_directory(data))
    again = read_index(dump(tmp_path / "copy", tmp_path / "second"))
    assert [clip.checksum for clip in again] == [clip.checksum for clip in clips]


def test_a_damaged_clip_is_a_listed_fault(tmp_path):
    cut = Path(save(tmp_path / "cut.wav", noise(2)))
    cut.write_bytes(cut.read_bytes()[:32044])
    data = directory(tmp_path, save(tmp_path / "whole.wav", noise(1)), cut)
    reason = f"{cut} is damaged (cut off): the sound from 1.00 s to 2.00 s is lost"
    assert [(fault.line, fault.problem) for fault in validate(data).faults] == [(2, reason)]
    assert (dump(data, tmp_path / "dump", speech=True) / "missing.tsv").read_text() == f"u1\t{reason}\n"
