"""Files that hold several recordings, WAV files whose header is wrong, and archives."""

import io
import shlex
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from detoxy.audio.decode import probe, read
from detoxy.audio.source import Source
from detoxy.errors import UserError
from tests.audio.sounds import mux, noise, played, sweep, sweep_time

LIST = b"LIST" + struct.pack("<I", 5001) + b"INFO" + b"x" * 4997 + b"\0"


def coded(samples, kind="WAV", rate=16000, subtype=None):
    soundfile.write(
        stream := io.BytesIO(), np.rint(samples * 32768).astype("int16"), rate, subtype, None, kind
    )
    return stream.getvalue()


def with_size(wav, size):
    return (
        wav[:4]
        + struct.pack("<I", min(size + 36, 2**32 - 1))
        + wav[8:40]
        + struct.pack("<I", size)
        + wav[44:]
    )


def decoded(folder, data, *span):
    (folder / "sound").write_bytes(data)
    return read(Source(str(folder / "sound"), *span))


@pytest.mark.parametrize("kind", ["WAV", "RF64", "FLAC", "AIFF", "NIST", "AU", "CAF"])
def test_joined_lossless_files_are_exact(tmp_path, kind):
    samples = noise(3)
    data = b"".join(coded(each, kind) for each in np.split(samples, [9001, 30000]))
    np.testing.assert_array_equal(decoded(tmp_path, data), samples)
    np.testing.assert_array_equal(decoded(tmp_path, data, 0.5, 2.5), samples[8000:40000])
    np.testing.assert_array_equal(decoded(tmp_path, data, 2.5), samples[40000:])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(4000, 9000), st.sampled_from([None, "tagged", 0, 2000, 2**31 - 1, 2**32 - 1])),
        min_size=1,
        max_size=4,
    ),
    st.integers(0, 3999),
)
def test_wav_files_are_read_whole_whatever_their_headers_say(tmp_path_factory, files, first):
    sounds = [noise(1, seed=seed)[:length] for seed, (length, _) in enumerate(files)]
    data = b"".join(
        wav if size is None else wav + LIST if size == "tagged" else with_size(wav, size)
        for wav, (_, size) in zip(map(coded, sounds), files, strict=True)
    )
    first *= len(files)
    samples = decoded(tmp_path_factory.mktemp("wav"), data, first / 16000)
    np.testing.assert_array_equal(samples, np.concatenate(sounds)[first:])


def test_a_stale_header_in_the_middle_of_a_24_bit_frame(tmp_path):
    sides = np.stack([noise(1, seed=1), noise(1, seed=2)], axis=1)
    (tmp_path / "a.wav").write_bytes(with_size(coded(sides, subtype="PCM_24"), 4096))
    np.testing.assert_array_equal(played(tmp_path / "a.wav")[0], sides)
    assert probe(str(tmp_path / "a.wav")).duration == 1


def test_a_cut_off_wav_with_another_after_it(tmp_path):
    (tmp_path / "a.wav").write_bytes(coded(noise(2))[:32045] + coded(noise(3, seed=1)))
    samples, lost = played(tmp_path / "a.wav")
    np.testing.assert_array_equal(samples[:, 0], np.r_[noise(2)[:16000], noise(3, seed=1)])
    assert lost == [pytest.approx((1, 2), abs=0.01)]


def test_a_command_may_overstate_its_length(tmp_path):
    (tmp_path / "a.wav").write_bytes(with_size(coded(noise(1)), 64000))
    source = Source(f"cat {shlex.quote(str(tmp_path / 'a.wav'))}", is_command=True)
    np.testing.assert_array_equal(read(source), noise(1))


def test_the_links_of_an_ogg_chain_may_differ_in_rate_channels_and_codec(tmp_path):
    stereo = np.stack([sweep(6, 44100)[3 * 44100 :]] * 2, axis=1)
    opus = mux(tmp_path / "a.opus", "libopus", [sweep(9)[6 * 16000 :]]).read_bytes()
    data = coded(sweep(3, 22050), "OGG", 22050) + coded(stereo, "OGG", 44100) + opus
    whole = decoded(tmp_path, data)
    assert len(whole) == pytest.approx(9 * 16000, abs=400)
    assert probe(str(tmp_path / "sound")).duration == pytest.approx(9, abs=0.05)
    for at in (1.5, 3.2, 5.5, 8.5):
        span = decoded(tmp_path, data, at - 0.4, at + 0.4)
        assert [sweep_time(whole, at), sweep_time(span, 0.4)] == pytest.approx([at, at], abs=0.03)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_joined_containers(tmp_path, name, codec):
    data = b"".join(mux(tmp_path / name, codec, [half]).read_bytes() for half in np.split(sweep(8), 2))
    assert sweep_time(decoded(tmp_path, data), 7) == pytest.approx(7, abs=0.1)
    assert sweep_time(decoded(tmp_path, data, 6.5), 0.5) == pytest.approx(7, abs=0.1)


def espnet(data):
    """What ESPnet puts in a flac.ark: a word, the width of a size, the size and the file."""
    return b"AUDIO\3" + len(data).to_bytes(3, "little") + data


@pytest.mark.parametrize(("kind", "wrap"), [("WAV", bytes), ("FLAC", bytes), ("FLAC", espnet)])
def test_a_recording_in_an_archive(tmp_path, kind, wrap):
    archive, locations = b"", []
    for seed in range(3):
        archive += f"key{seed} ".encode()
        locations.append(f"{tmp_path}/wav.ark:{len(archive)}")
        archive += wrap(coded(noise(1, seed=seed), kind))
    (tmp_path / "wav.ark").write_bytes(archive)
    for seed, location in enumerate(locations):
        np.testing.assert_array_equal(read(Source(location)), noise(1, seed=seed))
        np.testing.assert_array_equal(read(Source(location, 0.5, 9)), noise(1, seed=seed)[8000:])
        assert probe(location).duration == 1
    (tmp_path / "wav.ark").write_bytes(archive[:-16000])
    for location, reason in [
        (locations[2], "is damaged"),
        (f"{tmp_path}/wav.ark:6", "wav.ark:6 is not the start of a recording in that archive"),
        (f"{tmp_path}/wav.ark:{10**17}", "is not the start of a recording"),
        (f"{tmp_path}/gone.ark:5", "does not exist"),
    ]:
        with pytest.raises(UserError, match=reason):
            read(Source(location))


def test_a_file_may_have_a_name_that_looks_like_an_offset(tmp_path):
    Path(name := f"{tmp_path}/10:30").write_bytes(coded(noise(1)))
    np.testing.assert_array_equal(read(Source(name)), noise(1))
