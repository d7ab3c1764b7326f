import numpy as np
import pytest

from detoxy.audio import unpack
from detoxy.audio.decode import Info
from detoxy.audio.mix import mix_down
from detoxy.detection.inputs import find_inputs
from detoxy.errors import UserError
from tests.audio.sounds import noise, save

SIDES = np.stack([noise(2, seed=1), noise(2, seed=2)], axis=1)


def played(recording):
    return np.concatenate(list(recording.play(0)))


def test_segments_and_channels_beside_a_wav_scp(tmp_path, caplog):
    save(tmp_path / "call.wav", SIDES)
    for name in ("wav.scp", "other.scp"):
        (tmp_path / name).write_text("a call.wav\nb cat call.wav |\nuncut call.wav\n")
    (tmp_path / "reco2file_and_channel").write_text("a call A\nb call B\n")
    (tmp_path / "segments").write_text("a1 a 0.5 1\nb1 b 1.25 -1\nc1 c 0 1\n")
    with find_inputs([tmp_path / "wav.scp"]) as (first, second, stray):
        assert [(each.name, each.start) for each in (first, second)] == [("a1", 0.5), ("b1", 1.25)]
        assert [first.describe(), second.describe()] == [Info(16000, 1, 0.5), Info(16000, 1, 0.75)]
        np.testing.assert_array_equal(played(first), SIDES[8000:16000, :1])
        np.testing.assert_array_equal(played(second), SIDES[20000:, 1:])
        np.testing.assert_array_equal(mix_down(played(second)), SIDES[20000:, 1])
        with pytest.raises(UserError, match="the recording of c1, c, is not in"):
            stray.describe()
    assert "such as uncut, which have no line in segments" in caplog.text
    with find_inputs([tmp_path / "other.scp"]) as inputs:
        np.testing.assert_array_equal(played(inputs[1]), SIDES)
    (tmp_path / "segments").unlink()
    with find_inputs([tmp_path / "wav.scp"]) as inputs:
        np.testing.assert_array_equal(played(inputs[1]), SIDES[:, 1:])


@pytest.fixture
def commands(tmp_path):
    save(tmp_path / "a.wav", noise(1))
    (tmp_path / "wav.scp").write_text(
        "".join(f"{key} echo {key} >> runs; cat a.wav |\n" for key in "xy")
        + "z echo z >> runs; test -d a.wav |\n"
    )
    return tmp_path / "wav.scp"


def test_a_command_runs_once_in_a_context_and_again_in_the_next(tmp_path, commands):
    for seed in (1, 2):
        save(tmp_path / "a.wav", noise(1, seed=seed))
        with find_inputs([commands]) as (x, y, z):
            for recording in (x, y, x):
                assert recording.describe().duration == 1
                np.testing.assert_array_equal(played(recording)[:, 0], noise(1, seed=seed))
                with pytest.raises(UserError, match="failed with status 1"):
                    z.describe()
    assert (tmp_path / "runs").read_text().split() == list("xzyxzy")
    assert not x.outputs.folder.exists()


def test_the_output_of_commands_does_not_fill_the_disk(commands, monkeypatch):
    monkeypatch.setattr(unpack, "_KEPT_BYTES", 40000)
    with find_inputs([commands]) as (x, y, _):
        assert [len(played(each)) for each in (x, y, x)] == [16000] * 3
        assert len(list(x.outputs.folder.iterdir())) == 1


def test_files_that_are_passed_over_are_counted(tmp_path, caplog):
    for name in ("a/1.wav", "b/2.wav"):
        save(tmp_path / name, noise(1))
        (tmp_path / name).with_suffix(".txt").write_text("words")
    with find_inputs([tmp_path / "a", tmp_path / "b"]) as inputs:
        assert (len(inputs), caplog.text.count("Passed over 1 file")) == (2, 2)
