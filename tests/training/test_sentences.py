from dataclasses import replace

import pytest

from detoxy.config.schema import TextModel
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.files import write_lines
from detoxy.training.sentences import TextSet, dev_rows, training_rows

CONFIG = TextModel("any", "labelled", distinct=True, heard_by=["ls"])


def labelled(folder, rows):
    write_directory(folder, [Utterance(f"s-{at}", "s", *row) for at, row in enumerate(rows)])
    return folder


def source(work, **changes):
    return replace(TextSet(work / "train", work / "dev", recognisers=[work / "ls"]), **changes)


@pytest.fixture
def work(tmp_path):
    labelled(tmp_path / "train", [("You fool!", 1), ("you fool", 1), ("Good day.", 0)])
    write_lines(tmp_path / "ls/train/text", ["s-0 you full", "s-1 you fool", "s-2"])
    write_lines(
        tmp_path / "ls/train_augmented/text", ["copy1-s-0 new fool", "copy1-s-1", "copy1-s-2 good hay"]
    )
    return tmp_path


def test_a_sentence_counts_once_in_however_many_ways_it_was_heard(work):
    assert training_rows(CONFIG, source(work)) == [
        ("you fool", 1, {}, 0.5),
        ("good day", 0, {}, 1),
        ("you full", 1, {}, 0.5),
    ]


def test_a_degraded_copy_has_the_label_of_its_clip(work):
    rows = training_rows(replace(CONFIG, augment=True), source(work))
    assert rows[-2:] == [("new fool", 1, {}, 1 / 3), ("good hay", 0, {}, 0.5)]


def test_without_distinct_every_reading_counts(work):
    rows = training_rows(replace(CONFIG, distinct=False), source(work))
    assert [(text, weight) for text, *_, weight in rows] == [
        (text, 1) for text in ("you fool", "you fool", "good day", "you full", "you fool")
    ]


def test_dev_is_what_was_heard_even_if_that_is_nothing(work):
    labelled(work / "dev", [("Fool.", 1), ("Hello.", 0)])
    write_lines(work / "ls/dev/text", ["s-0", "s-1 hollow"])
    assert dev_rows(source(work)) == [("", 1, {}, 1), ("hollow", 0, {}, 1)]
    assert dev_rows(source(work, recognisers=[])) == [("fool", 1, {}, 1), ("hello", 0, {}, 1)]


def test_numbers_are_spelled_in_the_language_of_the_data(tmp_path):
    folder = labelled(tmp_path / "dev", [("3 Hunde", 0)])
    write_lines(tmp_path / "ls/train/text", ["s-0 4 Hunde"])
    assert dev_rows(TextSet(folder, folder, language="de")) == [("drei hunde", 0, {}, 1)]
    rows = training_rows(CONFIG, source(tmp_path, train=folder, language="de"))
    assert [row.text for row in rows] == ["drei hunde", "vier hunde"]


@pytest.mark.parametrize(("distinct", "weights"), [(True, [1.5, 3, 3, 1.5]), (False, [3] * 5)])
def test_a_row_has_its_sets_weight_and_a_hypothesis_the_categories_of_its_clip(work, distinct, weights):
    write_lines(work / "train/utt2categories", ["s-0 insult=0.75", "s-1 insult=0"])
    rows = training_rows(replace(CONFIG, distinct=distinct), source(work, weight=3))
    assert [row.weight for row in rows] == weights
    assert [row.categories.get("insult") for row in rows[:4]] == [0.75, 0, None, 0.75]
