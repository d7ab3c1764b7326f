from types import SimpleNamespace

import numpy as np
import pytest

from detoxy.detection.decision import Thresholds
from detoxy.detection.listening import End, Stream
from detoxy.detection.moderation.moderator import Moderator, Ruling
from detoxy.detection.moderation.policy import Policy
from detoxy.detection.neighbours import Neighbours
from detoxy.detection.pipeline import Judged, Pipeline
from detoxy.detection.results import Segment, Unchecked
from detoxy.detection.verdicts import Findings


def said(start, text, score=0.1, **place):
    return Segment(start, start + 1, score, score > 0.5, text, **place)


def phrases(*segments):
    neighbours = Neighbours()
    return [phrase.words for each in segments for phrase in neighbours.push(each)]


def test_the_sentences_on_either_side_of_a_pause_are_read_as_one():
    assert phrases(said(0, "Listen. You are a piece of."), said(2, "Garbage. Now go.")) == [
        "You are a piece of Garbage"
    ]
    assert phrases(said(0, "You"), said(2, "are"), said(4, "dirt!")) == [
        "You are",
        "are dirt",
        "You are dirt",
    ]


def test_nothing_is_joined_across_a_long_pause_to_a_flag_or_between_whole_sentences():
    whole = "This is a sentence with plenty of words in it."
    assert phrases(said(0, "You are"), said(4, "dirt")) == []
    assert phrases(said(0, "Well"), said(1, "you idiot", 0.9), said(2, "go on")) == []
    assert phrases(said(0, whole), said(1.5, whole)) == []
    assert phrases(said(0, "Where are you?"), said(1.5, "Pig farm.")) == []
    assert phrases(said(0, None), said(1.5, None)) == []


def result(spans, streams=(Stream(),), joint=None, once=True, seconds=60):  # noqa: B008
    findings, neighbours = Findings(Thresholds(0.5), 1.5), Neighbours()
    for span in spans:
        findings.add(span, -20 * (span.channel == 1))
        for phrase in neighbours.push(span) if joint else []:
            findings.join(phrase, Ruling(Thresholds(0.5).decide([joint.get(phrase.words, 0.2)]), None, {}))
    return findings.result(End("a", seconds, list(streams), []), once)


def test_a_phrase_that_is_toxic_only_together_becomes_one_segment():
    spans = [said(0, "Hello."), said(2, "You are"), said(4, "dirt"), said(6, "Bye.")]
    joint = dict.fromkeys(["You are dirt", "Hello You are dirt", "dirt Bye", "You are dirt Bye"], 0.9)
    assert result(spans, joint=joint).segments == [
        spans[0],
        Segment(2, 5, 0.9, True, "You are dirt"),
        spans[3],
    ]


@pytest.mark.parametrize(
    ("fused", "flagged"), [(False, {"Go dirt", "I will end you"}), (True, {"I will end you"})]
)
def test_a_phrase_does_not_flag_again_the_words_that_a_fusion_let_pass(fused, flagged):
    def score(texts):
        return np.array([[0.9 if "dirt" in text or "will end" in text else 0.1] for text in texts])

    spans, neighbours = (
        [said(0, "Go"), said(2, "dirt"), said(10, "I will"), said(12, "end you")],
        Neighbours(),
    )
    system = SimpleNamespace(fused=fused, cascade=SimpleNamespace(score_texts=score))
    pipeline = Pipeline(system, Moderator(Policy(), Thresholds(0.5), score), None)
    _, rulings = pipeline.rule_phrases([Judged(None, [(each, neighbours.push(each)) for each in spans])])
    assert {words for words, ruling in rulings.items() if ruling.decided["toxic"]} == flagged


def test_a_flag_that_is_too_little_for_its_recording_makes_it_one_to_review():
    harmless = [said(at, "b", 0.01) for at in range(1, 9)]
    verdicts = [result([said(0, "a", score), *harmless]).verdict for score in (0.95, 0.6, 0.4)]
    assert verdicts == ["toxic", "review", "ok"]


def test_an_utterance_has_the_score_of_its_worst_segment():
    found = result([said(0, "a", 0.6), *(said(at, "b", 0.01) for at in range(1, 9))], seconds=20)
    assert (found.score, found.verdict) == (0.6, "toxic")


def test_a_flag_on_two_tracks_is_listed_once_and_two_flags_at_once_twice():
    streams = [Stream(None, 1), Stream(None, 2)]
    first, same = said(0, "You stupid idiot.", 0.99, track=1), said(0.1, "you stupid idiot", 0.991, track=2)
    assert result([first, same], streams).segments == [first]
    assert len(result([first, same], streams, once=False).segments) == 2
    assert len(result([first, said(0.1, "Go to hell.", 0.9, track=2)], streams).segments) == 2
    assert len(result([first, said(5, first.text, 0.9, track=2)], streams).segments) == 2


def test_of_a_flag_and_its_echo_the_louder_is_listed_and_a_longer_threat_is_no_echo():
    streams, soft, loud = (
        [Stream(1), Stream(2)],
        said(0, "You idiot.", 1, channel=1),
        said(0.2, "You idiot", 0.9, channel=2),
    )
    assert result([soft, loud], streams).segments == [loud]
    assert (
        len(result([soft, said(0.2, "I will kill you, you idiot.", 0.9, channel=2)], streams).segments) == 2
    )


def test_unchecked_stretches_run_together_and_only_their_channel_is_for_review():
    spans = [Unchecked(0, 2, "language", 2), Unchecked(2.5, 4, "language", 2), Unchecked(4, 5, "unclear", 2)]
    found = result([said(0, "Hello.", channel=1), *spans], [Stream(1), Stream(2)])
    assert found.unchecked == [Unchecked(0, 4, "language", 2), spans[2]]
    assert [found.verdict, *(each.verdict for each in found.channels)] == ["review", "ok", "review"]


CATEGORIES = Thresholds(0.5, {"kind:hate": 0.5, "kind:neither": 0.5, "swearing": 0.7})


def judged(start, text, *row, **place):
    return Segment(start, start + 1, text=text, **place, **CATEGORIES.decide(np.array(row)))


def test_a_recording_pools_each_category_and_has_those_of_either_side():
    findings = Findings(CATEGORIES, 1)
    findings.add(judged(0, "a", 0.9, 0.8, 0.2, 0.1, channel=1))
    for start, swearing in enumerate((0.9, 0.5, 0.2)):
        findings.add(judged(start, "b", 0.1, 0.1, 0.9, swearing, channel=2))
    found = findings.result(End("a", 60, [Stream(1), Stream(2), Stream(3)], []), once=True)
    # Odds of 9, 1 and 0.25 have the mean 41/12.
    assert list(found.categories.values()) == pytest.approx([0.8, 0.2, 41 / 53], abs=1e-6)
    assert found.detected == ["kind:hate", "swearing"]
    silent = Findings(CATEGORIES, 1).result(End("a", 10, [Stream()], []), once=True)
    assert (list(silent.categories.values()), silent.detected) == ([0, 0, 0], [])


def test_joined_segments_keep_a_category_that_one_of_them_had():
    findings, neighbours = Findings(CATEGORIES, 1), Neighbours()
    for span in (judged(0, "You damned", 0.3, 0.1, 0.9, 0.95), judged(2, "dirt", 0.1, 0, 1, 0)):
        findings.add(span)
        for phrase in neighbours.push(span):
            findings.join(phrase, Ruling(CATEGORIES.decide([0.9, 0.7, 0.3, 0.4]), None, {}))
    (joined,) = findings.result(End("a", 10, [Stream()], []), once=True).segments
    assert (joined.score, *joined.categories.values()) == (0.9, 0.7, 0.3, 0.95)
