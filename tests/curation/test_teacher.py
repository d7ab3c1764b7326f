"""The text teacher, with a stand-in that knows one rude word."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.source import Source
from detoxy.config.profile import SHIPPED, load_profile
from detoxy.curation.held_out import HeldOutText
from detoxy.curation.lesson_settings import HeldOutSets, LessonSettings, TextSource
from detoxy.curation.teacher import choose_lessons
from detoxy.datadir.directory import Utterance, read_directory, write_directory
from detoxy.errors import UserError
from detoxy.models.examples import Examples
from detoxy.text.normalise import normalise
from detoxy.training.taught import with_lessons
from detoxy.training.trainer import Labelled
from detoxy.workdir import TAUGHT, Layout
from tests.corpora.standins import write_table, write_text

VOICES = ["en_US-john-medium", "en_US-ljspeech-medium"]
WORDS = st.lists(st.sampled_from(["you", "are", "my", "old", "friend"]), min_size=1, max_size=8).map(" ".join)


def score(texts):
    return np.array([[0.9, 0.8] if "idiot" in text.lower() else [0.1, 0.0] for text in texts]).reshape(-1, 2)


def directory(folder, texts, audio=False):
    rows = (
        Utterance(f"a-{at:03d}", "a", text, 0, source=Source(f"/{folder.name}/{at}.wav") if audio else None)
        for at, text in enumerate(texts)
    )
    write_directory(folder, rows)
    return folder


def teach(root, settings):
    read, layout = [], Layout(root)
    choose_lessons(settings, lambda texts: read.extend(texts) or score(texts), ["insult"], layout)
    return read_directory(layout.data(TAUGHT)), read, layout


@given(WORDS, WORDS)
def test_a_held_out_sentence_is_known_however_it_is_written_and_wherever_it_stands(sentence, other):
    barred = HeldOutText([f"Well. {sentence}!"])
    assert f"{sentence.upper()}..." in barred
    assert f"Hello there? {sentence}. Goodbye." in barred
    assert (f"hello {sentence} goodbye" in barred) == (len(sentence.split()) >= 5)
    assert f"{other} stranger" not in HeldOutText([f"{other} neighbour"])


def test_no_held_out_sentence_or_audio_reaches_the_teacher_even_if_a_cap_left_it_out_of_test(tmp_path):
    test = directory(tmp_path / "test", ["You idiot!"], audio=True)
    write_table(
        tmp_path / "test.csv", [("MELD", "a", "Capped away", 0)], ("Dataset", "FileName", "text", "label2a")
    )
    write_text(
        tmp_path / "lines.txt", ["you IDIOT. What an idiot!", "", "capped away", "Fine, 2 cats", "ask @bob"]
    )
    spoken = directory(tmp_path / "spoken", ["An idiot spoke", "You idiot", "[laughter]"], audio=True)
    leaked = Utterance("b-1", "b", "other words", source=Source("/test/0.wav"))
    write_directory(spoken, [*read_directory(spoken), leaked])
    held_out = HeldOutSets([test], [tmp_path / "test.csv"])
    rows, read, layout = teach(
        tmp_path, LessonSettings(held_out, [test], [spoken], [TextSource(tmp_path / "lines.txt")], VOICES)
    )
    expected = {"An idiot spoke": 0.9, "what an idiot": 0.9, "fine two cats": 0.1}
    assert {row.text: row.share for row in rows} == expected
    assert sorted(read) == sorted(expected)
    assert [row.categories["insult"] for row in rows if row.label] == [0.8, 0.8]
    assert {row.text for row in read_directory(layout.lessons_to_voice)} == {"what an idiot", "fine two cats"}
    assert layout.lesson_counts.read_text().splitlines()[1:] == [
        "spoken\t4\t2\t1\t1\t1",
        "lines.txt\t5\t2\t1\t2\t1",
    ]


@pytest.mark.parametrize(
    ("held_out", "line"),
    [
        ("Oh my God, you stupid idiot.", "Oh my God. You stupid idiot."),
        ('"Get out." He said that to me.', "Get out."),
        ("Well... Get out.", "Get out."),
        ("Fuck off", "F*** off"),
    ],
)
def test_a_held_out_sentence_is_known_under_other_punctuation(tmp_path, held_out, line):
    write_text(tmp_path / "lines.txt", [line, "Good day"])
    barred = HeldOutSets([directory(tmp_path / "test", [held_out])])
    settings = LessonSettings(barred, text=[TextSource(tmp_path / "lines.txt")], voices=VOICES)
    assert teach(tmp_path, settings)[1] == ["good day"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_chat_is_voiced_as_it_is_meant(tmp_path, encoding):
    lines = "You f***ing idiot\r\n\r\nWhat a sh1t café\r\nYou q*x*z\r\n"
    (tmp_path / "lines.txt").write_bytes(lines.encode(encoding))
    settings = LessonSettings(HeldOutSets([]), text=[TextSource(tmp_path / "lines.txt")], voices=VOICES)
    assert teach(tmp_path, settings)[1] == ["you fucking idiot", normalise("what a shit café")]


def test_the_labels_of_transcribed_speech_are_not_read(tmp_path):
    spoken = directory(tmp_path / "spoken", ["An idiot spoke"], audio=True)
    write_text(spoken / "utt2label", ["a-000 neutral", "stray angry"])
    (row,) = teach(tmp_path, LessonSettings(HeldOutSets([]), speech=[spoken]))[0]
    assert row.share == 0.9


def test_a_higher_count_adds_sentences_and_a_further_voice_moves_only_its_own_share(tmp_path):
    corpus = directory(tmp_path / "corpus", [f"Friend number {at}. Idiot number {at}!" for at in range(30)])

    def voiced(count, voices):
        rows, read, _ = teach(
            tmp_path, LessonSettings(HeldOutSets([]), [], [], [TextSource(corpus, count)], voices)
        )
        assert len(rows) == len(read) == count
        return set(rows)

    before = voiced(20, VOICES)
    assert before < voiced(30, VOICES)
    assert {row.speaker for row in voiced(20, [*VOICES, "en_US-bryce-medium"]) - before} == {
        "en_US_bryce_medium"
    }


def test_a_source_with_nothing_to_teach_is_refused(tmp_path):
    test = directory(tmp_path / "test", ["you idiot"])
    with pytest.raises(UserError, match="1 are held out"):
        teach(tmp_path, LessonSettings(HeldOutSets([test]), text=[TextSource(test, 5)], voices=VOICES))
    with pytest.raises(UserError, match="has no transcripts"):
        teach(
            tmp_path, LessonSettings(HeldOutSets([test]), speech=[directory(tmp_path / "mute", [None], True)])
        )


def test_the_default_teacher_is_trained_without_the_test_sentences():
    config = load_profile(SHIPPED / "default.yaml").text["default"]
    assert config.select.without_tests
    assert "labelled" in config.sets


def test_lessons_follow_the_labelled_rows_at_the_teachers_weight():
    train = Labelled(Examples.held([torch.zeros(4, 1)] * 2), torch.ones(2, 1))
    lessons = Labelled(Examples.held([torch.ones(3, 1)] * 2), torch.tensor([[0.9], [0.2]]))
    both = with_lessons(train, lessons, 0.25)
    assert [len(both.examples.load(at)) for at in range(4)] == [4, 4, 3, 3]
    torch.testing.assert_close(both.targets, torch.tensor([[1], [1], [0.9], [0.2]]))
    torch.testing.assert_close(both.weights, torch.tensor([1.6, 1.6, 0.4, 0.4]))
