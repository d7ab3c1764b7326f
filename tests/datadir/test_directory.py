import os
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.decode import read
from detoxy.audio.source import Source
from detoxy.datadir.directory import Utterance, read_directory, read_labels, read_shares, write_directory
from detoxy.datadir.subset import write_subset
from detoxy.errors import UserError
from tests.audio.sounds import noise, save
from tests.datadir.support import contents, lhotse_import, write_files


def test_the_files_are_kaldis(tmp_path):
    utterances = [
        Utterance("B-2", "B", "two\nlines ", 1, None, Source("/a b.sph", 1.5, 2.0, 1), 0.5, "call-B"),
        Utterance("a-1", "a", "", 0, None, Source("/whole.wav"), 3.25),
        Utterance("B-1", "B", "one", 0, None, Source("/a b.sph", 0.00001, 1.0, 1), 1.0, "call-B"),
    ]
    write_directory(tmp_path, utterances)
    assert contents(tmp_path) == {
        "wav.scp": "a-1 /whole.wav\ncall-B /a b.sph\n",
        "segments": "B-1 call-B 0.00001 1\nB-2 call-B 1.5 2\na-1 a-1 0 3.25\n",
        "reco2file_and_channel": "call-B call B\n",
        "text": "B-1 one\nB-2 two lines\na-1\n",
        "utt2spk": "B-1 B\nB-2 B\na-1 a\n",
        "spk2utt": "B B-1 B-2\na a-1\n",
        "utt2dur": "B-1 1\nB-2 0.5\na-1 3.25\n",
        "utt2label": "B-1 0\nB-2 1\na-1 0\n",
    }
    assert read_directory(tmp_path)[0] == utterances[2]
    assert read_labels(tmp_path) == {"B-1": 0, "B-2": 1, "a-1": 0}
    write_directory(tmp_path, [Utterance("u", "s", "words")])
    assert set(contents(tmp_path)) == {"text", "utt2spk", "spk2utt"}


@given(st.sets(st.text("aZ1_-é中", min_size=1), min_size=1))
def test_the_order_is_that_of_sort(tmp_path_factory, ids):
    folder = tmp_path_factory.mktemp("data")
    utterances = [Utterance(key, key, key, 1, "c", Source(f"/{key}.wav"), 1.5) for key in ids]
    write_directory(folder, utterances)
    subprocess.run(["sort", "-c", folder / "wav.scp"], env={**os.environ, "LC_ALL": "C"}, check=True)
    assert set(read_directory(folder)) == set(utterances)


@pytest.mark.parametrize("name", ["/a; rm b |", "/a| ", "/a\nb touch c |\n.wav"])
def test_a_file_name_never_becomes_a_command(tmp_path, name):
    with pytest.raises(UserError, match="rename it"):
        write_directory(tmp_path, [Utterance("u", "s", source=Source(name))])
    assert not contents(tmp_path)


def test_clashing_ids_are_refused(tmp_path):
    with pytest.raises(UserError, match="two utterances with the id u"):
        write_directory(tmp_path, [Utterance("u", "s"), Utterance("u", "t")])
    sides = [Utterance(f"u{side}", "s", source=Source("/a", 0, 1, side), recording="r") for side in (0, 1)]
    with pytest.raises(UserError, match="two files or channels"):
        write_directory(tmp_path, sides)


def test_relative_names_work_from_anywhere(tmp_path):
    recipe = tmp_path / "my recipe"
    save(recipe / "clips" / "a.wav", noise(1))
    data = write_files(
        recipe / "data" / "train",
        wav="file clips/a.wav\npipe cat clips/a.wav |\n",
        segments="u file 0.5 -1\nv pipe 0.5 -1\n",
        utt2spk="u s\nv s\n",
        reco2file_and_channel="file a B\n",
    )
    write_directory(tmp_path / "copy", read_directory(data))
    for utterance in read_directory(tmp_path / "copy"):
        np.testing.assert_array_equal(read(utterance.source), noise(1)[8000:])


def test_a_directory_that_kaldi_made(shared_data):
    utterances = read_directory(shared_data / "kaldi" / "mini_librispeech2")
    assert [each.speaker for each in utterances[:2]] == ["lbi-3536-23268", "lbi-6241-61943"]
    source = utterances[0].source
    assert (source.start, source.end, source.is_command) == (1.0, 20.89, True)


@pytest.mark.parametrize("cut", [False, True])
def test_lhotse_imports_a_directory(tmp_path, cut):
    from lhotse import CutSet

    sources = [
        Source(save(tmp_path / f"clip {seed}.wav", noise(1, seed=seed)), *((0.25, 0.75) if cut else ()))
        for seed in (0, 1)
    ]
    utterances = [Utterance(f"s-{at}", "s", f"text {at}", at, "c", each) for at, each in enumerate(sources)]
    write_directory(tmp_path / "data", utterances)
    manifests = lhotse_import(tmp_path / "data", tmp_path / "out")
    last = list(CutSet.from_manifests(*manifests).trim_to_supervisions())[-1]
    assert (last.supervisions[0].text, last.supervisions[0].speaker) == ("text 1", "s")
    np.testing.assert_array_equal(last.load_audio()[0], noise(1, seed=1)[slice(4000, 12000) if cut else ...])


def test_a_file_whose_name_kaldi_would_take_for_an_offset(tmp_path):
    (tmp_path / "10:30").touch()
    with pytest.raises(UserError, match="rename it"):
        write_directory(tmp_path / "data", [Utterance("u", "s", source=Source(f"{tmp_path}/10:30"))])


def test_shares_categories_and_attributes_have_their_tables(tmp_path):
    rows = [
        Utterance("a", "s", label=1, share=2 / 3, categories={"threat": 0.0, "insult": 0.5}),
        Utterance("b", "s", label=0, attributes={"accent": "New Zealand"}),
        Utterance("c", "t", label=0, share=0.25, categories={"kind:hate": 0.25, "kind:neither": 0.75}),
    ]
    write_directory(tmp_path, rows)
    files = contents(tmp_path)
    assert files["utt2label"] == "a 0.666666667\nb 0\nc 0.25\n"
    assert files["utt2categories"] == "a insult=0.5 threat=0\nc kind:hate=0.25 kind:neither=0.75\n"
    assert files["utt2accent"] == "b New Zealand\n"
    assert read_labels(tmp_path) == {"a": 1, "b": 0, "c": 0}
    assert read_shares(tmp_path) == {"a": 0.666666667, "b": 0.0, "c": 0.25}
    assert read_directory(tmp_path)[1:] == rows[1:]
    write_directory(tmp_path, [Utterance("a", "s", label=1)])
    assert set(contents(tmp_path)) == {"utt2label", "utt2spk", "spk2utt"}


def test_an_utterance_has_its_speakers_attributes_also_in_a_subset(tmp_path):
    tables = {"spk2gender": "s f\nt m\n", "utt2gender": "b other\n", "utt2categories": "a x=2/3\nc x=1\n"}
    whole = write_files(tmp_path / "all", utt2spk="a s\nb s\nc t\n", **tables, **{"utt2age.bak": "a 9\n"})
    write_subset([whole], tmp_path / "some", {"a", "b"})
    assert (tmp_path / "some" / "spk2gender").read_text() == "s f\n"
    assert [(row.categories, row.attributes) for row in read_directory(tmp_path / "some")] == [
        ({"x": 2 / 3}, {"gender": "f"}),
        ({}, {"gender": "other"}),
    ]
