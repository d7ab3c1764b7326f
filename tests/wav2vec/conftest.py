import os
from unittest.mock import patch

import pytest

from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import Run
from tests.wav2vec.sets import SMALL, brief_pretraining, fine_tuning, make_noise_set, pretraining


@pytest.fixture(scope="package", autouse=True)
def _environment():
    """Training hides the GPUs from its process, which here goes on to other tests."""
    with patch.dict(os.environ):
        yield


@pytest.fixture(scope="package")
def work(tmp_path_factory):
    """A work folder with the set `noise`. Its name would trip OmegaConf, fairseq's manifests or a shell."""
    root = tmp_path_factory.mktemp("w") / "my work: ${HOME} 'é' [1]"
    texts = ["A cab.", "Bad cab!", "A dab", "Cab, 2 cabs"]
    clips = {f"n{index}": (32000 + 900 * index, texts[index % 4]) for index in range(8)}
    make_noise_set(root, "noise", clips, flac=True)
    return root


@pytest.fixture
def out(work, request):
    return work / "exp" / request.node.name


@pytest.fixture(scope="package")
def encoder(work):
    out = work / "exp" / "encoder"
    pretrain(brief_pretraining(), work / "dump", out, None, Run())
    return out / "model"


@pytest.fixture(scope="package", params=["base", "large"])
def published(request, work):
    """The size, and the folders of its two runs, with only sizes and update counts overridden."""
    size, updates = request.param, {"max_update": 2}
    pretrained, tuned = work / "exp" / f"pretrain_{size}", work / "exp" / f"asr_{size}"
    pretrain(pretraining(size, model=SMALL, optimization=updates), work / "dump", pretrained, None, Run())
    settings = fine_tuning(f"{size}_960h", optimization=updates)
    train_ctc(settings, work / "data", work / "dump", tuned, pretrained / "model", Run())
    return size, pretrained, tuned
