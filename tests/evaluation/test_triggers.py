from detoxy.evaluation.triggers import mine_triggers

HARMLESS = [f"the {first} and the {second}" for first in "abcdefghij" for second in "klmnopqrst"]


def mine(toxic, harmless=HARMLESS, **how):
    return mine_triggers([*toxic, *harmless], [1] * len(toxic) + [0] * len(harmless), **how)


def test_words_of_toxic_sentences_come_surest_first_and_common_words_do_not():
    toxic = [*(f"The VILE {each}!" for each in "abcdefgh"), *(f"the foul {each}" for each in "klmn")]
    assert mine(toxic) == ["vile", "foul"]
    assert mine(toxic, limit=1) == ["vile"]
    with_harmless_uses = [*HARMLESS, "a vile day", "vile weather", "so vile"]
    assert mine(toxic, with_harmless_uses, min_share=0.9) == ["foul"]


def test_a_sentence_that_many_read_counts_once():
    assert mine(["Purple monkey!", "purple monkey"] * 50) == []


def test_one_label_or_no_row_gives_no_term():
    assert mine([]) == mine(HARMLESS, []) == mine([], []) == []
