from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.datadir.directory import Utterance
from detoxy.datadir.split import SHARES, split
from detoxy.errors import UserError


def utterances(triples, corpus=None):
    """From speakers, sentences and labels. A sentence is spelt in several ways."""
    return [
        Utterance(
            f"{corpus}{at}", f"{corpus}_{speaker}", f"{'Line' if at % 2 else 'line,'} {text}", label, corpus
        )
        for at, (speaker, text, label) in enumerate(triples)
    ]


def on_two_sides(sets, key):
    return [
        each
        for each, count in Counter(k for rows in sets.values() for k in {*map(key, rows)}).items()
        if count > 1
    ]


def speaker(row):
    return row.speaker


def sentence(row):
    return row.text.split()[1]


def sizes(sets):
    return [(len(rows), sum(row.label for row in rows)) for rows in sets.values()]


TRIPLES = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 11), st.integers(0, 1)), max_size=30)


@given(TRIPLES, st.sampled_from([("sentences", "speakers"), ("speakers", "sentences")]), st.integers(0, 9))
def test_every_row_is_in_one_set_and_the_first_kind_is_never_divided(triples, apart, seed):
    rows = utterances([(0, 0, 0), (1, 1, 1), (2, 2, 0), *triples])
    sets = split(rows, SHARES, seed, apart).sets
    assert all(sets.values())
    assert Counter(row for each in sets.values() for row in each) == Counter(rows)
    assert on_two_sides(sets, sentence if apart[0] == "sentences" else speaker) == []
    assert split(rows[::-1], SHARES, seed, apart).sets == sets


@pytest.mark.parametrize("apart", [(), ("speakers",), ("sentences", "speakers")])
def test_each_set_gets_its_share_of_each_label_and_corpus(apart):
    rows = [
        *utterances([(at, at, int(at < 20)) for at in range(200)], "a"),
        *utterances([(at, at + 200, int(at < 40)) for at in range(100)], "b"),
    ]
    sets = split(rows, SHARES, 1, apart).sets
    assert sizes(sets) == [(210, 42), (45, 9), (45, 9)]
    assert [sum(row.label for row in each if row.corpus == "a") for each in sets.values()] == [14, 3, 3]
    assert split(rows, SHARES, 2, apart).sets != sets


def test_a_giant_component_is_cut_at_its_few_links():
    rows = utterances([(at // 20, at if at % 20 else 0, int(at % 4 == 1)) for at in range(800)])
    assigned = split(rows, SHARES, 1)
    assert sizes(assigned.sets)[2] == pytest.approx((120, 30), abs=8)
    # Only the one sentence that everybody says lies apart from its speakers.
    others = {name: [row for row in each if sentence(row) != "0"] for name, each in assigned.sets.items()}
    assert on_two_sides(others, speaker) == []
    strict = split(rows, SHARES, 1, strict=True)
    assert {sentence(row) for row in strict.left_out} == {"0"}


def test_when_everyone_reads_everything_only_leaving_rows_out_parts_the_speakers():
    rows = utterances([(who, what, int(what % 2 == 0)) for who in range(20) for what in range(40)])
    assert split(rows, SHARES, 1).overlap == {"sentences": 0, "speakers": 240}
    strict = split(rows, SHARES, 1, strict=True)
    assert on_two_sides(strict.sets, speaker) == on_two_sides(strict.sets, sentence) == []
    kept = [count for count, _ in sizes(strict.sets)]
    assert sum(kept) + len(strict.left_out) == 800 and sum(kept) > 250
    assert [count / sum(kept) for count in kept] == pytest.approx([0.7, 0.15, 0.15], abs=0.05)


def test_a_lone_speaker_is_divided_only_if_there_is_nobody_else():
    lone = utterances([(0, at, at % 2) for at in range(100)], "lj")
    assert sizes(split(lone, SHARES, 1).sets)[0] == (70, 35)
    crowd = utterances([("unknown", at + 100, at % 2) for at in range(400)], "cv")
    sets = split(lone + crowd, SHARES, 1).sets
    assert on_two_sides(sets, speaker) == ["cv_unknown"]
    assert [count for count, _ in sizes(sets)] == pytest.approx([350, 75, 75], abs=2)


@pytest.mark.parametrize(
    ("apart", "message"), [("speakers", "3 speakers, and there are 2"), ("sentences", "are 1")]
)
def test_too_few_to_keep_apart(apart, message):
    with pytest.raises(UserError, match=message):
        split(utterances([(0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 0, 1)]), SHARES, 1, [apart])
