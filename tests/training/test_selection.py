"""Which rows a text model learns from, and with which categories."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from detoxy.config.schema import Category, Selection, TextModel
from detoxy.training.selection import most_telling, select
from detoxy.training.sentences import TextRow


def test_long_and_barred_sentences_are_left_out():
    rows = [TextRow(text, 0, {"any": 1}) for text in ("one two three", "one two", "a test")]
    assert select(rows, TextModel("any", select=Selection(max_words=2)), {"a test"}) == [rows[1]]


def test_a_category_comes_from_its_label_its_sources_its_words_or_harmlessness():
    categories = {
        "hate": Category(["racist", "sexist"], toxic=True),
        "swearing": Category(words=["*damn", "the hell"]),
    }
    cases = [
        (TextRow("damn", 1, {"hate": 0.2, "racist": 1, "swearing": 0}), {"hate": 0.2, "swearing": 0}),
        (TextRow("goddamn it", 1, {"racist": 0.3, "sexist": 0.6, "other": 1}), {"hate": 0.6, "swearing": 1}),
        (TextRow("what the hell", 0, {}), {"hate": 0, "swearing": 1}),
        (TextRow("the hello of damnation", 0.3, {}), {"swearing": 0}),
    ]
    rows = select([row for row, _ in cases], TextModel("any", categories=categories))
    assert [row.categories for row in rows] == [expected for _, expected in cases]


def test_rare_kinds_are_kept_and_so_are_harmless_rows_with_the_words_of_toxic_ones():
    rows = [TextRow(f"plain {number}", 0, {}) for number in range(50)]
    rows += [TextRow(f"pig x{number}", 1, {}) for number in range(20)]
    rows += [farm := TextRow("a pig farm", 0, {}), rare := TextRow("or else", 1, {"threat": 1})]
    kept = most_telling(rows, 7)
    assert Counter(row.label for row in kept) == {0: 3, 1: 4}
    assert kept[-2:] == [farm, rare]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.text("ab ", max_size=5), st.sampled_from([0, 0.5, 1]))), st.integers(1, 9))
def test_a_higher_limit_keeps_all_that_a_lower_one_kept(cells, limit):
    # The weights tell rows with the same text apart.
    rows = [TextRow(text, label, {}, place) for place, (text, label) in enumerate(cells)]
    fewer, more = ([row.weight for row in most_telling(rows, most)] for most in (limit, limit + 1))
    assert len(fewer) == min(limit, len(rows))
    assert fewer == sorted(set(fewer) & set(more))
