import pickle

import kaldi_native_fbank
import kaldiio
import numpy as np
import pytest

from detoxy.audio.decode import read
from detoxy.audio.source import Source
from detoxy.config.profile import CONF
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.datadir.fbank import Fbank, compute_fbank, read_options
from detoxy.datadir.features import read_features
from detoxy.errors import UserError
from detoxy.files import Shard, gather_parts
from tests.audio.sounds import noise, save, tone
from tests.datadir.support import dump, write_files

fbank = Fbank(read_options(CONF / "fbank.conf"))


def stage_two(work, path, conf=CONF / "fbank.conf"):
    write_directory(work / "data", [Utterance("u", "s", source=Source(str(path)))])
    compute_fbank(conf, dump(work / "data", work / "dump"), work / "data", Shard())
    gather_parts(work / "data" / "fbank", work / "data" / "feats.scp")
    return work / "data" / "feats.scp"


@pytest.mark.parametrize(("bins", "name"), [(23, "test.txt"), (40, "test-40.txt")])
def test_the_values_are_kaldis(tmp_path, shared_data, bins, name):
    folder, conf = shared_data / "kaldi" / "fbank_reference", tmp_path / "fbank.conf"
    conf.write_text((CONF / "fbank.conf").read_text().replace("=80", f"={bins}"))
    [(_, ours)] = read_features(stage_two(tmp_path, folder / "test.wav", conf))
    [(_, kaldis)] = kaldiio.load_ark(str(folder / name))
    # Bins far below the sweep are at the limit of float32, and differ most.
    np.testing.assert_allclose(ours, kaldis, atol=0.05)
    assert abs(ours - kaldis).mean() < 0.002


@pytest.mark.parametrize(
    "line", ["", "--frame-length=32", "--frame-length=40\n--frame-shift=12.5\n--low-freq=100"]
)
def test_other_options_agree_with_kaldi_native_fbank(tmp_path, line):
    (tmp_path / "conf").write_text(f"--num-mel-bins=80\n--preemphasis-coefficient=0.9\n{line}")
    options, samples = read_options(tmp_path / "conf"), noise(3) + 0.1
    reference = kaldi_native_fbank.OnlineFbank(options)
    reference.accept_waveform(16000, (samples * 32768).tolist())
    reference.input_finished()
    expected = [reference.get_frame(frame) for frame in range(reference.num_frames_ready)]
    np.testing.assert_allclose(Fbank(options)(samples), expected, atol=2e-3)


def test_there_are_80_bins_and_no_dither():
    assert fbank(tone(440)).shape == (98, 80)
    assert np.ptp(fbank(np.zeros(1600, "float32"))) == 0


@pytest.mark.parametrize("length", [1, 399, 400])
def test_a_tiny_clip_has_a_frame(length):
    features = fbank(noise(1)[:length])
    assert features.shape == (1, 80) and np.isfinite(features).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [("--dither=1", "expected 0 to 0"), ("--num-mel-bin=9", "did you mean '--num-mel-bins'")],
)
def test_a_bad_option_is_named(tmp_path, line, message):
    (tmp_path / "conf").write_text(f"# comment\n{line}\n")
    with pytest.raises(UserError, match=f"line 2: .*{message}"):
        read_options(tmp_path / "conf")


def test_kaldiio_reads_it_and_a_moved_folder_still_works(tmp_path):
    path = save(tmp_path / "a.wav", noise(1))
    scp = stage_two(tmp_path / "my work", path)
    expected = fbank(read(Source(path)))
    np.testing.assert_array_equal(kaldiio.load_scp(str(scp))["u"], expected)
    moved = (tmp_path / "my work").rename(tmp_path / "[moved] |")
    np.testing.assert_array_equal(dict(read_features(moved / "data" / "feats.scp"))["u"], expected)


def test_other_sound_of_the_same_length_changes_feats_scp(tmp_path):
    scps = [stage_two(tmp_path / str(at), save(tmp_path / "a.wav", noise(1, seed=at))) for at in (0, 1)]
    assert len({scp.read_text().rpartition("/")[2] for scp in scps}) == 2


def test_features_are_never_code(tmp_path):
    (tmp_path / "a.ark").write_bytes(b"PKL" + pickle.dumps(np.zeros((2, 2))))
    for place in (f"touch {tmp_path}/ran |", f"| touch {tmp_path}/ran", "a.ark:0", "a.ark:9999"):
        with pytest.raises(UserError, match="line 1"):
            list(read_features(write_files(tmp_path, feats=f"u {place}\n") / "feats.scp"))
    assert not (tmp_path / "ran").exists()


def test_archives_that_kaldi_wrote(tmp_path, shared_data):
    folder = shared_data / "kaldi" / "mini_librispeech2"
    frames = dict(line.split() for line in (folder / "utt2num_frames").read_text().splitlines())
    shapes = {key: matrix.shape for key, matrix in read_features(folder / "feats.scp")}
    assert shapes == {key: (int(count), 13) for key, count in frames.items()}
    arks = shared_data / "kaldi" / "ark"
    lines = f"a {arks}/feats.ark:39\nb {arks}/feats_compressed.ark:39\nc {arks}/feats.ark:39[2:4,0:1]\n"
    plain, compressed, cut = dict(read_features(write_files(tmp_path, feats=lines) / "feats.scp")).values()
    np.testing.assert_allclose(compressed, plain, atol=np.ptp(plain) / 100)
    np.testing.assert_array_equal(cut, plain[2:5, :2])
