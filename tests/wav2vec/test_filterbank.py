import math

import pytest
import torch

from detoxy.errors import UserError
from detoxy.wav2vec.filterbank import start_as_filterbank
from tests.wav2vec.sets import SMALL, new_model, pretraining


def test_a_band_follows_the_level_of_its_own_tone():
    model = new_model(**pretraining().fairseq["model"])
    start_as_filterbank(model, None)
    seconds = torch.arange(1600) / 16000
    tones = [(150, 1), (150, 0.2), (150, 0.04), (6900, 1)]
    audio = torch.cat([level * torch.sin(2 * math.pi * hertz * seconds) for hertz, level in tones])
    features = model.feature_extractor(audio[None])[0, ::2, 2::5].detach()
    lowest, highest = features[0].tolist(), features[-1].tolist()
    assert lowest[0] > lowest[1] > lowest[2] > lowest[3]
    assert highest[3] > max(highest[:3]) + 2
    # Equal ratios give like steps, where a linear scale would give one five times the other.
    assert lowest[0] - lowest[1] == pytest.approx(lowest[1] - lowest[2], rel=0.3)


def test_another_cnn_is_refused():
    with pytest.raises(UserError, match="set filterbank to false"):
        start_as_filterbank(new_model(**SMALL), None)
