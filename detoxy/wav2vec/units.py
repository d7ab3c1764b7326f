"""The units that CTC predicts: letters, or sentencepiece's pieces."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import sentencepiece

from detoxy.errors import UserError

LETTER_BOUNDARY = "|"
PIECE_BOUNDARY = "\u2581"

Splitter = Callable[[str], list[str]]


def letters(text: str) -> list[str]:
    """Every word ends with the boundary, the last too, as in fairseq's own recipe."""
    return list(text.replace(" ", LETTER_BOUNDARY) + LETTER_BOUNDARY)


def learn_pieces(texts: Sequence[str], size: int) -> Splitter:
    """A unigram model of at most `size` pieces; little text gives fewer."""
    # One for the boundary, which stands for the space, and one for <unk>.
    needed = len({character for text in texts for character in text} - {" "}) + 2
    if size < needed:
        raise UserError(f"vocabulary_size is {size}, but the transcripts' letters alone need {needed}")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        bos_id=-1,
        eos_id=-1,
        # The pieces depend on the number of threads.
        num_threads=1,
        minloglevel=2,
    )
    split: Splitter = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode_as_pieces
    return split


def frames_needed(units: Sequence[str]) -> int:
    """CTC needs a blank between two equal units."""
    return len(units) + sum(first == second for first, second in pairwise(units))


def dictionary_lines(transcripts: Iterable[list[str]], boundary: str) -> list[str]:
    """fairseq's dictionary file: each unit and its count, commonest first."""
    counts = Counter({boundary: 0})
    for units in transcripts:
        counts.update(units)
    return [f"{unit} {count}" for unit, count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))]
