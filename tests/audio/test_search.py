import os
from pathlib import Path

import numpy as np
import pytest

from detoxy.audio.decode import read
from detoxy.audio.search import PAGE_AUDIO, find_audio
from detoxy.audio.source import Source
from detoxy.errors import UserError
from tests.audio.sounds import deny_listing, encode, save, tone


def test_folders_are_searched_and_named_files_kept(tmp_path, caplog):
    for name in ("b/x.MP4", "b/._x.mp4", "a.wav", "notes.txt", "c/d/e.opus"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c" / "up").symlink_to(tmp_path)
    found = find_audio([tmp_path / "notes.txt", tmp_path, tmp_path / "a.wav", tmp_path / "gone.wav"])
    assert found == [tmp_path / name for name in ("notes.txt", "a.wav", "b/x.MP4", "c/d/e.opus", "gone.wav")]
    assert "Passed over 2 files" in caplog.text


def test_a_recording_is_known_by_its_content(tmp_path, caplog):
    Path(encode(tmp_path / "a.mp3", "libmp3lame", tone(440), 16000)).rename(tmp_path / "voice mail")
    Path(encode(tmp_path / "a.m4a", "aac", tone(440), 16000)).rename(tmp_path / "b.download")
    Path(save(tmp_path / "a.wav", tone(440))).rename(tmp_path / "c.txt")
    save(tmp_path / f"scores{PAGE_AUDIO}" / "1.wav", tone(440))
    (tmp_path / "labels.csv").write_text("audio,label\n" * 100)
    (tmp_path / "empty").touch()
    # What looks like three frames of an MP3, as tables in programs often do.
    (tmp_path / "program").write_bytes((b"\xff\xfb\x90\x00" + bytes(413)) * 3 + b"\x01" * 900)
    os.mkfifo(tmp_path / "pipe")
    for seed in range(20):
        (tmp_path / f"weights{seed}.bin").write_bytes(np.random.default_rng(seed).bytes(2**seed))
    found = find_audio([tmp_path])
    assert [path.name for path in found] == ["b.download", "c.txt", "voice mail"]
    assert caplog.messages == [
        f"Passed over 24 files of no known audio or video format in {tmp_path}, such as empty"
    ]


def test_a_subfolder_that_cannot_be_listed_costs_only_itself(tmp_path, monkeypatch):
    for name in ("a/1.wav", "b/2.wav", "c/3.wav"):
        save(tmp_path / name, tone(440))
    deny_listing(tmp_path / "b", monkeypatch)
    found = find_audio([tmp_path])
    assert found == [tmp_path / "a/1.wav", tmp_path / "b", tmp_path / "c/3.wav"]
    assert found.unreadable == [tmp_path / "b"]
    with pytest.raises(UserError, match=r"b cannot be read \(Permission denied\)"):
        read(Source(str(found[1])))
