import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.datadir.archive import Clip
from detoxy.errors import UserError
from detoxy.wav2vec.manifest import HELD_OUT, ManifestRow, repeats, write_manifests


def write(root, sizes, weights, valid=None, seed=1, dump="dump"):
    def rows(name):
        archive = root / dump / name / "a.ark"
        return (ManifestRow(Clip(f"c{index}", 16000, archive, index, 9, "")) for index in range(sizes[name]))

    write_manifests(root / "exp", root / dump, weights, valid, seed, rows)


def lines(root, split):
    return (root / "exp" / "manifests" / f"{split}.tsv").read_text().splitlines()[1:]


def test_a_weight_is_how_often_a_set_is_heard(tmp_path):
    write(tmp_path, {"a": 10, "b": 100, "c": 20, "dev": 3}, {"a": 2.5, "b": 0.25, "c": 1, "absent": 0}, "dev")
    heard = Counter((line[0], times) for line, times in Counter(lines(tmp_path, "train")).items())
    assert heard == {("a", 2): 5, ("a", 3): 5, ("b", 1): 25, ("c", 1): 20}
    assert lines(tmp_path, "valid") == [f"dev/a.ark:{offset}:9\t16000" for offset in range(3)]


def test_the_seed_holds_out_clips_that_are_never_trained_on(tmp_path):
    held = []
    for seed in (1, 1, 2):
        write(tmp_path, {"a": 300, "b": 200}, {"a": 3, "b": 1}, seed=seed)
        train, valid = set(lines(tmp_path, "train")), lines(tmp_path, "valid")
        assert (len(train), len(valid)) == (490, 10)
        assert train.isdisjoint(valid)
        held.append(valid)
    assert held[0] == held[1] != held[2]


@given(st.integers(1, 500), st.floats(0, 20), st.integers(0, 99))
def test_repeats_are_even_and_add_up(size, weight, seed):
    times = repeats({"a": size}, {"a": weight}, True, seed)["a"]
    kept = times[times != HELD_OUT]
    assert len(kept) < size
    assert abs(kept.sum() - weight * len(kept)) <= 0.5001
    assert all(abs(kept - weight) <= 1)


def test_memory_is_a_few_bytes_a_clip(tmp_path):
    tracemalloc.start()
    write(tmp_path, {"a": 30_000}, {"a": 1.5})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 40


@pytest.mark.parametrize(
    ("size", "weight", "dump", "message"),
    [
        (5, 0, "dump", "no set to train on"),
        (0, 1, "dump", "the set a has no clip"),
        (1, 1, "dump", "no clip of a is left"),
        (5, 1, "du:mp", "colon"),
    ],
)
def test_refusals(tmp_path, size, weight, dump, message):
    with pytest.raises(UserError, match=message):
        write(tmp_path, {"a": size}, {"a": weight}, dump=dump)
