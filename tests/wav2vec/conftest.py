import os
from unittest.mock import patch

import pytest

from detoxy.wav2vec.ctc import train_ctc
from detoxy.wav2vec.pretrain import pretrain
from detoxy.wav2vec.settings import RunOptions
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
    pretrain(brief_pretraining(), work / "dump", out, None, RunOptions())
    return out / "model"


@pytest.fixture(scope="package", params=["base", "large"])
def published(request, work):
    """The size, and the folders of its two runs, with only sizes and counts overridden."""
    size, brief = request.param, {"optimization": {"max_update": 2}, "dataset": {"num_workers": 1}}
    pretrained, tuned = work / "exp" / f"pretrain_{size}", work / "exp" / f"asr_{size}"
    pretrain(pretraining(size, model=SMALL, **brief), work / "dump", pretrained, None, RunOptions())
    settings = fine_tuning(f"{size}_960h", **brief)
    train_ctc(settings, work / "data", work / "dump", tuned, pretrained / "model", RunOptions())
    return size, pretrained, tuned
