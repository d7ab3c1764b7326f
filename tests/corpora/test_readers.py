"""The traps of single corpora."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.corpora import commonvoice, fisher, librilight, librispeech, switchboard
from detoxy.corpora.corpus import LabelledRow
from detoxy.corpora.search import Tree, stamp
from detoxy.errors import UserError
from tests.corpora.standins import write_text


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("[silence]", ""),
        ("<b_aside> Hi <E_ASIDE> [noise] [vocalized-noise]", "hi [noise] [vocalized-noise]"),
        ("[laughter] [laughter-story]", "[laughter] story"),
        ("[it'n/isn't] it", "it'n it"),
        ("ab[solute]- -[an]y -[th]a[t]-", "ab- -y -a-"),
        ("{yuppiedom} them_1", "yuppiedom them"),
        ("[laughter-ab[solute]-] [laughter-[lem/them]]", "ab- lem"),
    ],
)
def test_switchboard_marks(written, said):
    assert switchboard.spoken(written) == said


def test_switchboard_times_are_rounded_as_kaldi_does(tmp_path):
    write_text(tmp_path / "sw2001A-ms98-a-trans.text", ["sw2001A-ms98-a-0002 0.977625 11.561375 hi um"])
    [clip] = switchboard.CORPUS.speech([Tree(tmp_path)] * 2, [])
    assert (clip.name, clip.start, clip.end, clip.path) == ("sw02001-A_000098-001156", 0.98, 11.56, None)


def test_fisher_marks_and_its_mistyped_time(tmp_path):
    lines = ["# call", "31.09 234.06 B: [laugh] so [lipsmack]", "1.0 2.0 A: (( maybe ))", "3.0 4.0 A:"]
    write_text(tmp_path / "fe_03_11487.txt", lines)
    clips = [(clip.start, clip.text.strip()) for clip in fisher.CORPUS.speech([Tree(tmp_path)], [])]
    assert clips == [(231.09, "[laughter] so [noise]"), (1.0, ""), (3.0, "")]


def write_common_voice(home, sentences, part="validated"):
    (home / "clips").mkdir(parents=True, exist_ok=True)
    lines = [f"who{at}\tcommon_voice_en_{at}.mp3\tid\t{text}\t" for at, text in enumerate(sentences)]
    write_text(home / f"{part}.tsv", ["client_id\tpath\tsentence_id\tsentence\tsentence_domain", *lines])


def test_an_unclosed_quote_swallows_no_row_of_common_voice(tmp_path):
    write_common_voice(tmp_path, ['"Come here', "next\u2028line", '"He saw ""art""."', '"'])
    texts = [clip.text for clip in commonvoice.CORPUS.speech([Tree(tmp_path)], ["validated"])]
    assert texts == ['"Come here', "next\u2028line", 'He saw "art".', '"']


@pytest.mark.parametrize("root", ["", "cv", "cv/en", "cv/en/clips"])
def test_common_voice_is_found_from_any_level_and_its_speakers_in_any_table(tmp_path, root):
    write_common_voice(tmp_path / "cv" / "de", ["Hallo"])
    write_common_voice(tmp_path / "cv" / "en", ["Hello"], "invalidated")
    (clip := tmp_path / "cv" / "en" / "clips" / "common_voice_en_0.mp3").touch()
    [found] = commonvoice.CORPUS.locate(Tree(tmp_path / root), [LabelledRow("commonvoice", clip.stem, "", 0)])
    assert (found.speaker, found.path) == ("who0", str(clip))


def test_common_voice_as_release_25_lays_it_out(tmp_path):
    """The files and columns are those in the README and changelog of common-voice/cv-dataset."""
    home = tmp_path / "cv-corpus-25.0-2026-03-09" / "en"
    header = "client_id path sentence_id sentence sentence_domain up_votes down_votes "
    header += "age gender accents variant locale segment"
    about = "general,finance\t2\t0\ttwenties\tfemale_feminine\tScottish English,Irish English\t\ten\t"
    parts = {"validated": [1, 2], "train": [1], "dev": [2], "test": [], "other": [3], "invalidated": [4]}
    (home / "clips").mkdir(parents=True)
    for part, numbers in parts.items():
        lines = [f'who{at}\tcommon_voice_en_{at}.mp3\t{at:064x}\t"Line {at}\t{about}' for at in numbers]
        write_text(home / f"{part}.tsv", [header.replace(" ", "\t"), *lines])
        for at in numbers:
            (home / "clips" / f"common_voice_en_{at}.mp3").touch()
    write_text(home / "README.md", ["# English"])
    write_text(home / "clip_durations.tsv", ["clip\tduration[ms]", "common_voice_en_1.mp3\t4500"])
    for name in ("reported", "validated_sentences", "unvalidated_sentences"):
        write_text(home / f"{name}.tsv", ["sentence_id\tsentence\tvariant", "f00\tNot a clip\t"])

    clips = commonvoice.CORPUS.speech([Tree(tmp_path)], ["validated", "test"])
    assert [(clip.speaker, clip.text) for clip in clips] == [("who1", '"Line 1'), ("who2", '"Line 2')]
    # The last has been withdrawn.
    rows = [LabelledRow("commonvoice", f"common_voice_en_{at}", "", 0) for at in (2, 3, 4, 5)]
    assert [(clip.speaker, clip.path) for clip in commonvoice.CORPUS.locate(Tree(tmp_path), rows)] == [
        *((f"who{at}", f"{home}/clips/common_voice_en_{at}.mp3") for at in (2, 3, 4)),
        ("unknown", None),
    ]


def test_two_releases_of_common_voice_are_not_chosen_between(tmp_path):
    for release in ("6.1", "17.0"):
        write_common_voice(tmp_path / release / "en", ["Hello"])
    with pytest.raises(UserError, match="name one English release"):
        list(commonvoice.CORPUS.speech([Tree(tmp_path)], ["validated"]))


def test_an_absent_part_is_named(tmp_path):
    with pytest.raises(UserError, match="no folder dev-clean"):
        list(librispeech.CORPUS.speech([Tree(tmp_path)], ["dev-clean"]))


def test_libri_light_pieces():
    voiced = [[1, 20], [21, 50], [51, 70], [80, 81], [100, 250]]
    assert list(librilight.segments(voiced)) == [
        (1, 50),
        (51, 70),
        (80, 81),
        (100, 150),
        (150, 200),
        (200, 250),
    ]
    assert list(librilight.segments([])) == []


@given(st.lists(st.integers(0, 500), unique=True, max_size=30))
def test_libri_light_pieces_cover_all_speech_once(times):
    times.sort()
    voiced = list(zip(times[::2], times[1::2], strict=False))
    segments = list(librilight.segments(voiced))
    assert all(0 < end - start <= 60.001 for start, end in segments)
    for second in (second for start, end in voiced for second in range(start, end)):
        assert sum(start <= second + 0.5 < end for start, end in segments) == 1


def test_search_follows_links_and_survives_a_loop(tmp_path):
    write_text(tmp_path / "disc" / "a.wav", [])
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path / "disc")
    (root / "loop").symlink_to(root)
    assert Tree(root).ending(".wav") == [root / "link" / "a.wav"]


def test_a_stamp_sees_a_file_join_a_large_folder_without_listing_it(tmp_path):
    (clips := tmp_path / "en" / "clips").mkdir(parents=True)
    for number in range(300):
        (clips / f"{number}.mp3").touch()
    (work := tmp_path / "work").mkdir()
    before = stamp(tmp_path, work)
    assert [Path(path) for path, *_ in before] == [tmp_path, clips.parent, clips]
    assert stamp(tmp_path, work) == before
    (clips / "0.mp3").unlink()
    os.utime(clips, ns=(0, before[-1][1] + 10**9))
    assert stamp(tmp_path, work) != before
