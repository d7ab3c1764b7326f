import pytest
import torch

from detoxy.datadir.archive import read_index
from detoxy.models import ctc
from detoxy.models.asr import load_recogniser
from detoxy.models.decoding import BatchDecoder
from detoxy.models.device import Device, choose_device
from tests import toys
from tests.gpu.inputs import make_work_folder, whisper

FP32 = choose_device("fp32", 0)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return read_index(make_work_folder(tmp_path_factory.mktemp("work")) / "dump" / "dev")[::-1]


@pytest.mark.parametrize("make", [toys.wav2vec, whisper])
def test_batches_that_fill_a_device_and_overflow_it_give_each_clip_its_own_words(
    tmp_path, monkeypatch, clips, make
):
    make(tmp_path)
    recogniser, sizes = load_recogniser(tmp_path, FP32), []
    expected = {clip.id: recogniser.transcribe([clip.read()]) for clip in clips}
    assert len(set(expected.values())) > 1
    transcribe = recogniser.transcribe_clips

    def cramped(batch):
        sizes.append(len(batch))
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return transcribe(batch)

    monkeypatch.setattr(recogniser, "transcribe_clips", cramped)
    monkeypatch.setattr(Device, "budget", lambda _, on_cpu, per_gb: per_gb)
    assert dict(BatchDecoder(recogniser, FP32)(clips)) == expected
    assert sizes == [4, 2, 2]


def test_a_clip_that_needs_windows_keeps_its_place_in_a_batch(tmp_path, monkeypatch, clips):
    monkeypatch.setattr(ctc, "WINDOW_SECONDS", 5)
    toys.wav2vec(tmp_path)
    recogniser, batch = load_recogniser(tmp_path, FP32), [clips[0].read().repeat(4), clips[1].read()]
    assert recogniser.transcribe_clips(batch) == [recogniser.transcribe([clip]) for clip in batch]


@pytest.mark.parametrize(("gb", "frames"), [(4, 3000), (80, 40000)])
def test_a_pass_grows_with_the_memory_of_a_gpu(monkeypatch, gb, frames):
    properties = type("Properties", (), {"total_memory": gb * 2**30})
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)
    assert Device(torch.device("cuda:0"), torch.float32).budget(3000, 500) == frames
    assert FP32.budget(3000, 500) == 3000
