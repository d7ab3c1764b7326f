import random

from hypothesis import given
from hypothesis import strategies as st

from detoxy.datadir.directory import Utterance
from detoxy.preparation.sampling import cap


def rows(clean, toxic):
    return [Utterance(f"u{at}", "s", label=int(at >= clean)) for at in range(clean + toxic)]


@given(st.integers(1, 80), st.integers(1, 80), st.integers(2, 170), st.integers(0, 9))
def test_a_cap_is_stratified_nested_and_blind_to_order(clean, toxic, limit, seed):
    every = rows(clean, toxic)
    kept = cap(every, limit, seed)
    assert len(kept) == min(limit, len(every))
    assert {row.label for row in kept} == {0, 1}
    assert abs(sum(row.label for row in kept) - len(kept) * toxic / len(every)) < 1
    assert set(kept) <= set(cap(every, limit + 1, seed))
    assert set(kept) == set(cap(random.Random(seed).sample(every, len(every)), limit, seed))


def test_the_seed_chooses():
    assert cap(rows(300, 100), 40, 1) != cap(rows(300, 100), 40, 2)
