from types import SimpleNamespace

import numpy as np
import pytest
from fairseq.data.data_utils import batch_by_size
from hypothesis import example, given, settings
from hypothesis import strategies as st

from detoxy.wav2vec import ctc, pretrain
from detoxy.wav2vec.settings import RunOptions, build_config
from detoxy.wav2vec.updates import assign, place_clips, share_updates
from tests.wav2vec.sets import brief_pretraining, curve, fine_tuning, pretraining

# In seconds: GPUs x update_freq x max_tokens, as published.
UPDATES = {
    "base": 5600,
    "large": 9600,
    "base_100h": 1600,
    "base_960h": 1600,
    "large_100h": 1600,
    "large_960h": 1920,
}


def epoch(name, gpus, seconds):
    """Ranks by updates: the seconds of audio that the model gets."""
    pad = "_" in name
    entry = fine_tuning(name) if pad else pretraining(name)
    config = build_config(entry.fairseq, RunOptions(), ctc._decided(entry) if pad else pretrain._DECIDED)
    (in_update,) = share_updates(config, gpus)
    ranks, limits = config.distributed_training.distributed_world_size, config.dataset
    audio = SimpleNamespace(
        sizes=(seconds * 16000).astype(int), pad=pad, max_sample_size=config.task.max_sample_size or 10**9
    )
    sizes = np.minimum(audio.sizes, audio.max_sample_size)
    order = np.argsort(-sizes)
    batches = batch_by_size(
        order, None, sizes[order], limits.max_tokens, limits.batch_size, limits.required_batch_size_multiple
    )
    batches = [batches[index] for index in np.random.default_rng(0).permutation(len(batches))]
    places = place_clips(batches, audio, limits.max_tokens, in_update)
    shares, (slots, *others) = zip(
        *(assign(batches, places, rank, ranks) for rank in range(ranks)), strict=True
    )
    assert {*others} <= {slots}
    assert sorted(np.concatenate([batch for share in shares for batch in share])) == list(range(len(sizes)))

    def heard(batch):
        assert len(batch) * sizes[batch].max() <= limits.max_tokens
        return (sizes[batch].sum() if pad else sizes[batch].min() * len(batch)) / 16000

    return (
        np.array([[heard(batch) if len(batch) else 0 for batch in share] for share in shares])
        .reshape(ranks, -1, slots)
        .sum(2)
    )


@settings(max_examples=12)
@given(st.sampled_from(list(UPDATES)), st.integers(1, 200), st.integers(2, 35), st.integers(0, 20))
@example("base", 8, 5, 0)
@example("base", 24, 5, 0)
@example("large", 128, 2, 0)
@example("large", 128, 20, 0)
@example("base_960h", 3, 35, 0)
def test_the_audio_in_an_update_depends_neither_on_the_gpus_nor_on_the_clips(name, gpus, shortest, spread):
    count = int(5 * UPDATES[name] / min(shortest + spread / 2, 15))
    seconds = np.random.default_rng(0).uniform(shortest, shortest + spread, count)
    # The last update has what is left.
    by_rank = epoch(name, gpus, seconds)[:, :-1]
    assert by_rank.shape[1] >= 3
    assert by_rank.sum(0) == pytest.approx(UPDATES[name], rel=0.05)
    assert by_rank.max() <= 1.02 * UPDATES[name] / len(by_rank) + 1.1 * seconds.max()


def test_a_long_epoch_does_not_end_on_a_small_update():
    assert epoch("base_100h", 3, np.full(4850, 10.0)).sum(0) == pytest.approx([1600] * 30, rel=0.05)


def test_fairseqs_loop_makes_those_updates(work, out):
    """Eight batches have room for 14 crops, though no batch has room for two."""
    settings = brief_pretraining(
        5,
        mix={"noise": 7},
        valid="noise",
        common={"log_interval": 1},
        distributed_training={"distributed_world_size": 8},
        task={"max_sample_size": 8000},
        dataset={"max_tokens": 14000},
    )
    pretrain.pretrain(settings, work / "dump", out, None, RunOptions())
    assert curve(out, "train_inner", "bsz") == dict.fromkeys(range(1, 6), 14)
