"""Times are the player's."""

import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.clock import Clock, Shift
from detoxy.audio.decode import describe, measure, probe, read
from detoxy.audio.packets import Frame
from detoxy.audio.source import Source
from detoxy.errors import UserError
from tests.audio.sounds import encode, id3, mux, noise, played, sweep, sweep_time, tone

CONTAINERS = [("a.mkv", "aac"), ("a.mp4", "aac"), ("a.ts", "mp2"), ("a.flv", "aac")]


def assert_on_the_clock(path, times, expected=lambda at: at):
    """Whole and as a span, the file has the sweep's second `expected(at)` at each time."""
    whole = read(Source(str(path)))
    for at in times:
        span = read(Source(str(path), at - 0.25, at + 0.25))
        assert len(span) == 8000
        assert [sweep_time(whole, at), sweep_time(span, 0.25)] == pytest.approx([expected(at)] * 2, abs=0.15)


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_a_gap_is_silence_and_no_damage(tmp_path, name, codec):
    path = mux(tmp_path / name, codec, [sweep(20)], lambda at: None if 3 < at < 15 else at, video=20)
    assert_on_the_clock(path, [2, 15.5, 19])
    assert not read(Source(str(path), 6, 9)).any() and measure(Source(str(path), 6, 9)) == 3


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_sound_that_starts_after_the_picture(tmp_path, name, codec):
    path = mux(tmp_path / name, codec, [sweep(6)], lambda at: at + 2.5, video=9)
    assert_on_the_clock(path, [3, 7.5], lambda at: at - 2.5)
    assert not read(Source(str(path), 1.5, 2)).any()
    assert probe(str(path)).duration == pytest.approx(8.5, abs=0.6)


def test_a_microphone_that_sends_nothing_in_pauses(tmp_path):
    def sent(at):
        return None if 2 < at < 9 and round(at * 50) % 20 else at

    assert_on_the_clock(mux(tmp_path / "a.webm", "libopus", [sweep(12)], sent), [1, 9.5, 11.5])


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_a_sound_card_that_runs_fast_or_slow(tmp_path, speed):
    path = mux(tmp_path / "a.mka", "aac", [sweep(40)], lambda at: at * speed)
    assert_on_the_clock(path, [5, 38], lambda at: at / speed)


def test_timestamps_that_only_jitter_change_no_sample(tmp_path):
    def late(at):
        return at + max(0.15 - (at - 2) * 0.9, 0) if at > 2 else at

    path = mux(tmp_path / "a.webm", "libopus", [noise(4)], late)
    steady = mux(tmp_path / "b.webm", "libopus", [noise(4)])
    np.testing.assert_array_equal(read(Source(str(path))), read(Source(str(steady))))


@pytest.mark.parametrize(("name", "codec"), [("a.mka", "aac"), ("a.ts", "mp2")])
def test_a_jump_of_many_hours_is_closed_up(tmp_path, name, codec):
    path = mux(tmp_path / name, codec, [sweep(8)], lambda at: at + 36000 * (at > 4))
    samples, lost = played(path)
    assert (len(samples) / 16000, lost) == (pytest.approx(8, abs=0.2), [])


def test_a_long_gap_takes_no_memory(tmp_path):
    path = mux(tmp_path / "a.mka", "aac", [sweep(2)], lambda at: at + 3000 * (at > 1))
    tracemalloc.start()
    try:
        assert measure(Source(str(path))) == pytest.approx(3002, abs=0.2)
        assert tracemalloc.get_traced_memory()[1] < 4e6
    finally:
        tracemalloc.stop()


@given(st.lists(st.floats(-1e7, 1e7) | st.floats(0, 3000), max_size=20), st.integers(1, 12))
def test_whatever_the_timestamps_every_frame_is_played_and_silence_is_bounded(jumps, run):
    times = np.cumsum([jump if not index else 0.02 for jump in jumps for index in range(run)])
    frames = [Frame(None, time, 0.02) for time in times]
    events = list(Clock(0, 0, None).place(frames))
    assert [each for each in events if isinstance(each, Frame)] == frames
    assert sum(each.seconds for each in events if isinstance(each, Shift)) <= 3601 + 0.5 * len(frames)


def test_one_false_timestamp_moves_nothing():
    frames = [Frame(None, 900 if index == 20 else index * 0.02, 0.02) for index in range(50)]
    assert list(Clock(0, 0, None).place(frames)) == frames


def test_spans_of_joined_broadcasts_whose_clock_starts_anew(tmp_path):
    halves = [mux(tmp_path / "a.ts", "mp2", [half]).read_bytes() for half in np.split(sweep(14), 2)]
    (tmp_path / "a.ts").write_bytes(b"".join(halves))
    assert_on_the_clock(tmp_path / "a.ts", [3, 6, 9, 13])


def test_spans_of_aac_with_a_tag_before_each_segment(tmp_path):
    data = Path(encode(tmp_path / "a.aac", "aac", sweep(12), 16000)).read_bytes()
    with av.open(str(tmp_path / "a.aac")) as container:
        frames = [bytes(packet) for packet in container.demux()]
    assert b"".join(frames) == data
    tagged = [frame if index % 16 else id3(900, index) + frame for index, frame in enumerate(frames)]
    (tmp_path / "a.aac").write_bytes(b"".join(tagged))
    assert_on_the_clock(tmp_path / "a.aac", [3, 11])


def test_every_track_can_be_played_and_the_default_one_is_read(tmp_path):
    tracks = [tone(400, 3), tone(700, 1), tone(900, 2)]
    path = str(mux(tmp_path / "a.mkv", "aac", tracks, video=4, default=1))
    assert describe(Source(path)).tracks == 3
    for track, pitch, seconds in [(0, 400, 3), (1, 700, 1), (2, 900, 2), (None, 700, 1)]:
        samples, lost = played(path, track=track)
        assert (300 + 100 * sweep_time(samples, 0.5), lost) == (pitch, [])
        assert len(samples) / 16000 == pytest.approx(seconds, abs=0.15)
    with pytest.raises(UserError, match="has no sound track 4"):
        played(path, track=3)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.m4a", "aac")])
def test_spans_of_one_file_open_it_once_and_do_not_depend_on_their_order(tmp_path, monkeypatch, name, codec):
    path, copy = encode(tmp_path / name, codec, noise(12), 16000), tmp_path / f"copy_{name}"
    copy.write_bytes(Path(path).read_bytes())
    starts = [9, 2, 10.5, 5]
    backwards = [read(Source(str(copy), start, start + 1)) for start in reversed(starts)]
    opened, av_open = [], av.open
    monkeypatch.setattr(av, "open", lambda *given, **how: opened.append(given) or av_open(*given, **how))
    forwards = [read(Source(path, start, start + 1)) for start in starts]
    assert len(opened) == 1
    np.testing.assert_array_equal(forwards, backwards[::-1])
    np.testing.assert_array_equal(read(Source(path)), read(Source(str(copy))))
    encode(path, codec, sweep(12), 16000)
    assert sweep_time(read(Source(path, 9, 10)), 0.5) == pytest.approx(9.5, abs=0.05)


@pytest.mark.parametrize(("mark", "speech", "quiet"), [(b"#!AMR\n", 31, 8), (b"#!AMR-WB\n", 58, 9)])
def test_amr_with_silence_frames(tmp_path, mark, speech, quiet):
    talk = b"".join(b"\x3c" + np.random.default_rng(seed).bytes(speech) for seed in range(50))
    pause = (bytes([quiet << 3 | 4]) + bytes(5) + b"\x7c" * 9) * 10
    (tmp_path / "a.amr").write_bytes(mark + pause + talk + pause + talk)
    samples = read(Source(str(tmp_path / "a.amr")))
    halves = abs(samples).reshape(12, 8000)[:, 1000:7000].max(axis=1)
    assert (halves > 1e-3).tolist() == ([False] * 4 + [True] * 2) * 2
    assert measure(Source(str(tmp_path / "a.amr"), 3.5, 5.5)) == 2
