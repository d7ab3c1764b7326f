import shlex
import socket
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio import MissingProgram
from detoxy.audio.decode import Info, measure, probe, read
from detoxy.audio.source import Source
from detoxy.errors import UserError
from tests.audio.sounds import encode, noise, program, save, shorten, sphere, tone

INSIDE = slice(400, -400)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 44100, 48000, 96000])
def test_a_tone_keeps_its_pitch_at_any_rate(tmp_path, rate):
    samples = read(Source(save(tmp_path / "a.wav", tone(440, rate=rate), rate)))
    assert samples.dtype == np.float32 and samples.shape == (16000,)
    np.testing.assert_allclose(samples[INSIDE], tone(440)[INSIDE], atol=1e-3)


def test_what_lies_above_8_khz_is_removed_and_not_folded_down(tmp_path):
    assert abs(read(Source(save(tmp_path / "a.wav", tone(11000, rate=48000), 48000)))[INSIDE]).max() < 1e-3


def test_channels_are_mixed_or_picked(tmp_path):
    left, right = noise(1, seed=1), noise(1, seed=2)
    path = save(tmp_path / "a.flac", np.stack([left, right], axis=1))
    np.testing.assert_array_equal(read(Source(path)), (left + right) / 2)
    np.testing.assert_array_equal(read(Source(path, channel=1)), right)
    with pytest.raises(UserError, match="has 2 channels, and so no channel 3"):
        read(Source(path, channel=2))


def test_eight_planar_channels(tmp_path):
    samples = np.zeros((16000, 8), "float32")
    samples[:, 2] = tone(440)
    mixed = read(Source(encode(tmp_path / "a.m4a", "aac", samples, 16000, "7.1")))
    np.testing.assert_allclose(mixed[2000:14000], tone(440)[2000:14000] / 8, atol=0.01)


@pytest.fixture(scope="module")
def long_noise(tmp_path_factory):
    return save(tmp_path_factory.mktemp("noise") / "a.flac", noise(10))


@given(first=st.integers(0, 159999), length=st.integers(1, 100000))
def test_a_span_is_exact_to_the_sample(long_noise, first, length):
    span = read(Source(long_noise, first / 16000, (first + length) / 16000))
    np.testing.assert_array_equal(span, noise(10)[first : first + length])


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.aac", "aac"), ("a.opus", "libopus"), ("a.ts", "mp2")],
)
def test_seeking_in_a_lossy_file_gives_what_decoding_it_all_does(tmp_path, name, codec):
    sweep = (0.4 * np.sin(200 * np.linspace(1, 13, 12 * 16000) ** 2)).astype("float32")
    path = encode(tmp_path / name, codec, sweep, 16000)
    whole = read(Source(path))
    for start in (0.5, 3.217, 10.9):
        expected = whole[round(start * 16000) :][:12000]
        np.testing.assert_allclose(
            read(Source(path, start, start + 0.75))[INSIDE], expected[INSIDE], atol=0.02
        )


def test_an_mp3_with_a_tag_in_the_middle_and_litter_at_the_end(tmp_path):
    path = Path(encode(tmp_path / "a.mp3", "libmp3lame", tone(440, 2), 16000))
    path.write_bytes(path.read_bytes() * 2 + b"litter" * 50)
    assert measure(Source(str(path))) == pytest.approx(4, abs=0.3)


def test_memory_does_not_grow_with_the_recording(tmp_path):
    path = save(tmp_path / "a.wav", np.zeros(8000 * 600), 8000)
    tracemalloc.start()
    try:
        assert measure(Source(path)) == 600
        assert len(read(Source(path, 590, 591))) == 16000
        assert tracemalloc.get_traced_memory()[1] < 4e6  # the whole of it would take 38 MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_piped_wav_with_a_false_length(tmp_path, length):
    path = Path(save(tmp_path / "a.wav", noise(1)))
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", length)
    path.write_bytes(data)
    source = Source(f"cat {shlex.quote(str(path))}", 0.25, is_command=True)
    np.testing.assert_array_equal(read(source), noise(1)[4000:])


def test_a_failing_command_is_quoted():
    with pytest.raises(UserError, match="failed with status 3: no such tape"):
        read(Source("echo no such tape >&2; exit 3", is_command=True))


@pytest.mark.parametrize("name", ["touch ran |", "pipe:0", "concat:a|b.mp3", "-", "a%03d.mp3"])
def test_a_name_is_only_ever_a_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        read(Source(name))
    Path(encode(tmp_path / "a.mp3", "libmp3lame", tone(440), 16000)).rename(name)
    assert len(read(Source(name))) == 16000
    assert not (tmp_path / "ran").exists()


def test_neither_a_url_nor_a_playlist_is_followed(tmp_path):
    encode(tmp_path / "real.mp3", "libmp3lame", tone(440), 16000)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        )
        (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile real.mp3\n")
        for location in (url, tmp_path / "a.m3u8", tmp_path / "a.mp4"):
            with pytest.raises(UserError):
                read(Source(str(location)))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_each_fault_has_its_reason(tmp_path):
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "words.wav").write_text("not a sound\n" * 100)
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), 16000, "FLOAT")
    cut = Path(save(tmp_path / "cut.flac", noise(10)))
    cut.write_bytes(cut.read_bytes()[:100000])
    for source, reason in [
        (Source(str(tmp_path / "empty.mp3")), "is empty"),
        (Source(str(tmp_path / "words.wav")), "is not audio"),
        (Source(str(tmp_path)), "is not a file"),
        (Source(str(tmp_path / "nan.wav")), "not numbers"),
        (Source(str(cut)), "is damaged"),
        (Source(save(tmp_path / "none.wav", np.zeros(0))), "holds no samples"),
        (Source(save(tmp_path / "slow.wav", noise(1), rate=1)), "claims a rate of 1 Hz"),
        (Source(save(tmp_path / "a.wav", noise(1)), 2, 3), "holds no samples from 2 s to 3 s"),
    ]:
        with pytest.raises(UserError, match=reason):
            read(source)


def test_shortened_pcm_needs_no_other_program(tmp_path):
    samples = noise(0.256)
    path = sphere(tmp_path / "a.sph", "pcm,embedded-shorten-v2.00", shorten(samples), 16000, 1, 4096)
    np.testing.assert_array_equal(read(Source(path, 0.1, 0.2)), samples[1600:3200])


def test_shortened_mu_law_goes_through_sph2pipe_once(tmp_path, monkeypatch):
    path = sphere(tmp_path / "a; b.sph", "ulaw,embedded-shorten-v2.00", b"ajkg")
    with monkeypatch.context() as bare:
        bare.setenv("PATH", str(tmp_path))
        assert probe(path) == Info(8000, 2, 1.0)
        with pytest.raises(MissingProgram, match="only sph2pipe can read"):
            read(Source(path))
    sides = np.stack([noise(1, seed=1), noise(1, seed=2)], axis=1)
    wav, calls = save(tmp_path / "out.wav", sides), tmp_path / "calls"
    program(tmp_path, "sph2pipe", f"printf '%s\\n' \"$@\" >> '{calls}'; cat '{wav}'", monkeypatch)
    np.testing.assert_array_equal(read(Source(path, 0, 0.5, channel=0)), sides[:8000, 0])
    np.testing.assert_array_equal(read(Source(path, 0.5, 1, channel=1)), sides[8000:, 1])
    assert calls.read_text().splitlines() == ["-f", "wav", "-p", path]


def likeness(one, other):
    length = min(len(one), len(other))
    return np.corrcoef(one[:length], other[:length])[0, 1]


def test_every_encoding_of_one_recording_sounds_the_same(shared_data):
    folder = shared_data / "audio-formats" / "derived"
    original = soundfile.read(folder / "extensible16.wav")[0]
    paths = list(folder.iterdir())
    assert len(paths) == 9
    for path in paths:
        samples = read(Source(str(path), channel=0 if "2ch" in path.name else None))
        assert likeness(samples, original) > 0.9, path.name


def test_files_found_in_the_wild(shared_data):
    folder = shared_data / "audio-formats" / "found"
    for path in folder.iterdir():
        if path.name == "video.mp4":
            with pytest.raises(UserError, match="has no sound track"):
                read(Source(str(path)))
        else:
            assert measure(Source(str(path))) == pytest.approx(probe(str(path)).duration, abs=0.03)
    assert probe(str(folder / "stereo.sph")) == Info(8000, 2, 1.0)
    assert likeness(*(read(Source(str(folder / f"LJ001-0002.{kind}"))) for kind in ("mp3", "flac"))) > 0.98
