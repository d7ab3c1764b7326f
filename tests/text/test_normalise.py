import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.text.normalise import normalise


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("  You’re SO stupid—really!\n", "you're so stupid really"),
        ("'Quoted', the boys' café", "quoted the boys cafe"),
        ("[LAUGHTER] um [vocalized-noise] i._b._m. ab-", "um i b m ab"),
        ("he is (an idiot) and [a moron]", "he is an idiot and a moron"),
        ("Mr. & Mrs. Day", "mister and missus day"),
        ("$1,250 or 3.5%", "one thousand two hundred and fifty dollars or three point five percent"),
        ("the 21st of May 1984", "the twenty first of may nineteen eighty four"),
        ("agent 007", "agent zero zero seven"),
        ("9" * 5000, " ".join(["nine"] * 5000)),
        ("[noise] ...", ""),
    ],
    ids=lambda text: text[:20],
)
def test_examples(written, spoken):
    assert normalise(written) == spoken


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_recognised_text_passes_through_unchanged(text):
    assert normalise(normalise(text)) == normalise(text)


@given(st.lists(st.sampled_from(["Mr", "dr", "a", "It", " ", ",", ".", "?", "!"])).map("".join))
def test_plain_text_comes_out_as_it_would_among_other_marks(text):
    assert normalise(text) == normalise(f"({text})")
