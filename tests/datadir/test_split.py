import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.datadir.directory import Utterance
from detoxy.datadir.split import split_by_speaker
from detoxy.errors import UserError

SHARES = {"train": 70, "dev": 15, "test": 15}


def utterances(labels_by_speaker):
    return [
        Utterance(f"{speaker}-{at}", str(speaker), label=label)
        for speaker, labels in enumerate(labels_by_speaker)
        for at, label in enumerate(labels)
    ]


@given(st.lists(st.lists(st.integers(0, 1), min_size=1), min_size=3, max_size=8), st.integers(0, 9))
def test_every_row_is_in_one_set_with_all_its_speakers_rows(labels, seed):
    rows = utterances(labels)
    sets = split_by_speaker(rows, SHARES, seed)
    assert all(sets.values())
    assert sorted(row.id for each in sets.values() for row in each) == sorted(row.id for row in rows)
    assert sum(len({row.speaker for row in each}) for each in sets.values()) == len(labels)
    assert set(split_by_speaker(rows[::-1], SHARES, seed)["test"]) == set(sets["test"])


def test_each_set_gets_its_share_of_each_label():
    rows = utterances([[1]] * 20 + [[0]] * 180)
    sets = split_by_speaker(rows, SHARES, 1)
    assert [(len(each), sum(row.label for row in each)) for each in sets.values()] == [
        (140, 14),
        (30, 3),
        (30, 3),
    ]
    assert split_by_speaker(rows, SHARES, 2) != sets


def test_too_few_speakers():
    with pytest.raises(UserError, match="at least 3 speakers, and there are 2"):
        split_by_speaker(utterances([[0, 1], [0, 1]]), SHARES, 1)
