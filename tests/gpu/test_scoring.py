import shutil

import numpy as np
import pytest

from detoxy import Detector
from detoxy.detection import detector
from tests.detection import support
from tests.gpu.inputs import babble, whisper


def whisper_cascade(folder):
    support.cascade(folder)
    shutil.rmtree(folder / "asr")
    whisper(folder / "asr")


@pytest.mark.parametrize("export", [support.end_to_end, support.cascade, whisper_cascade])
def test_an_export_scores_a_recording(tmp_path, monkeypatch, cpu, device, precision, tolerance, export):
    export(tmp_path)
    recording = np.concatenate([babble(1.5), np.zeros(3 * 16000, "float32"), babble(1, seed=1)])

    def segments(on):
        monkeypatch.setattr(detector, "choose_device", lambda *_, **__: on)
        return Detector(tmp_path).score(recording, 16000).segments

    found, expected = segments(device), segments(cpu)
    assert found
    assert all(0 < segment.score < 1 for segment in found)
    # In fewer bits a random recogniser has other words, and other words have another score.
    if precision == "fp32" or export is support.end_to_end:
        assert [(each.start, each.end, each.text) for each in found] == [
            (each.start, each.end, each.text) for each in expected
        ]
        assert [each.score for each in found] == pytest.approx(
            [each.score for each in expected], abs=tolerance
        )
