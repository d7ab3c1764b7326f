import subprocess
import sys

import pytest
import torch

from detoxy.datadir.archive import read_index
from detoxy.models.ctc import Recogniser
from detoxy.models.decoding import BatchDecoder
from detoxy.models.device import choose_device
from detoxy.models.frozen_layers import FrozenLayers, FrozenModel
from detoxy.training import layer_cache
from detoxy.training.cache import FrameStore
from detoxy.training.layer_cache import KeepingDecoder, LayerCache, cached_layers
from tests.gpu.inputs import make_work_folder
from tests.models import encoders
from tests.models.encoders import count_passes

FP32 = choose_device("fp32", 0)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    root = make_work_folder(tmp_path_factory.mktemp("work"))
    encoders.parakeet(root / "model")
    return root / "model", read_index(root / "dump" / "train")


def frames(work, store, layers, spare=()):
    examples = cached_layers(FrozenLayers(FrozenModel(work[0], FP32, layers)), work[1], store, spare, "set")
    return [examples.load(at) for at in range(len(examples))]


def test_one_batched_pass_serves_every_layer_that_is_asked_for_and_only_what_is_lost_is_redone(
    work, tmp_path, monkeypatch
):
    store, encoder = FrameStore(tmp_path, 1), FrozenLayers(FrozenModel(work[0], FP32, [1, 3]))
    expected, passes = [encoder.features(clip.read()) for clip in work[1]], count_passes(monkeypatch)
    frames(work, store, [1], spare=[1, 3])
    torch.testing.assert_close(frames(work, store, [1, 3]), expected, atol=4e-3, rtol=0)
    assert passes == [8]
    lost, damaged, *others = sorted((tmp_path / encoder.model.fingerprints[3]).iterdir())
    # Two bytes for each of 32 channels, 12.5 times a second.
    assert max(path.stat().st_size for path in others) < 100 + 2 * 32 * 20 + 1
    lost.unlink()
    damaged.write_bytes(b"short")
    torch.testing.assert_close(frames(work, store, [1, 3]), expected, atol=4e-3, rtol=0)
    assert passes == [8, 1, 1]


def test_a_full_cache_says_so_and_gives_the_frames_all_the_same(work, tmp_path, monkeypatch, caplog):
    expected = frames(work, FrameStore(tmp_path / "large", 1), [2])
    monkeypatch.setattr(layer_cache, "PACKED_SECONDS", 4)
    torch.testing.assert_close(
        frames(work, FrameStore(tmp_path / "small", 3e-6), [2]), expected, atol=4e-3, rtol=0
    )
    assert "raise cache_gb" in caplog.text
    assert len(list((tmp_path / "small").glob("*/*"))) == 2


def test_a_batch_that_another_job_holds_is_left_to_the_end(work, tmp_path, monkeypatch):
    monkeypatch.setattr(layer_cache, "PACKED_SECONDS", 4)
    cache, order = LayerCache(FrozenModel(work[0], FP32, [1]), FrameStore(tmp_path, 1)), []
    code = (
        "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'a'), fcntl.LOCK_EX, 1, int(sys.argv[2]))"
    )
    command = [sys.executable, "-S", "-c", f"{code}; print(flush=True); sys.stdin.read()", tmp_path / "locks"]
    compute = cache.compute
    with subprocess.Popen([*command, str(cache.byte_of(work[1]))], stdin=-1, stdout=-1) as other:
        other.stdout.readline()

        def noting(clips):
            order.append(clips[0].id)
            # The other job dies with its batch undone.
            if len(order) == 3:
                other.stdin.close()
            return compute(clips)

        monkeypatch.setattr(cache, "compute", noting)
        cache.fill(work[1], "set")
    assert order == ["c02", "c04", "c06", "c00"]


def test_decoding_leaves_the_frames_from_the_same_pass(work, tmp_path, monkeypatch):
    words = dict(BatchDecoder(Recogniser(work[0], FP32), FP32)(work[1]))
    expected, store = frames(work, FrameStore(tmp_path / "apart", 1), [2]), FrameStore(tmp_path / "kept", 1)
    passes = count_passes(monkeypatch)
    decode = KeepingDecoder(Recogniser(work[0], FP32), FrozenModel(work[0], FP32, [2]), store)
    assert dict(decode(work[1])) == words
    torch.testing.assert_close(frames(work, store, [2]), expected)
    assert passes == [8]
