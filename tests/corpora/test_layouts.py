"""Each corpus's layout gives the right samples, speakers and text."""

import shutil

import numpy as np
import pytest

from detoxy.audio.decode import read
from detoxy.config.schema import Speech
from detoxy.datadir.directory import read_directory
from detoxy.datadir.fbank import compute_fbank
from detoxy.files import Shard, gather_parts
from tests.corpora.stages import ROOT, make_context, read_tsv, run, run_labelled
from tests.datadir.support import dump, lhotse_import

SETS = ("train", "dev", "test", "test_trigger")
SPEECH = {
    "ls": Speech("librispeech"),
    "ls_dev": Speech("librispeech", ["dev-other"]),
    "light": Speech("librilight", ["small", "medium", "large"]),
    "cv": Speech("commonvoice"),
    "cv_train": Speech("Common Voice", ["train"]),
    "cv_all": Speech("commonvoice", ["train", "validated", "other", "invalidated"]),
    "swbd": Speech("switchboard"),
    "fisher": Speech("fisher"),
    "lj": Speech("ljspeech"),
    "own": Speech("labelled"),
}


@pytest.fixture(scope="module")
def layout(standins, tmp_path_factory):
    context = make_context(tmp_path_factory.mktemp("all"), standins.labels, standins.variables, SPEECH)
    run_labelled(context, tasks=2)
    run(context, *(f"prepare_speech_{name}" for name in SPEECH))
    return context.layout


def by_name(folder, standins):
    """A directory's utterances, by the stand-in's name that their id ends with."""
    rows = read_directory(folder)
    named = {name: row for row in rows for name in standins.sounds if f"-{row.id}".endswith(f"-{name}")}
    assert len(named) == len(rows)
    return named


@pytest.mark.parametrize("name", [*SETS, *SPEECH])
def test_every_clip_has_the_samples_of_its_file_channel_and_span(layout, standins, name):
    for clip, row in by_name(layout.data(name), standins).items():
        heard, meant = read(row.source), standins.sounds[clip]
        # AAC pads its last frame.
        assert 0 <= len(heard) - len(meant) <= (1024 if row.corpus == "meld" else 0), clip
        assert np.corrcoef(heard[: len(meant)], meant)[0, 1] > 0.95, clip


@pytest.mark.parametrize("name", [*SETS, *SPEECH])
def test_lhotse_imports_every_set(layout, tmp_path, name):
    data = shutil.copytree(layout.data(name), tmp_path / "data")
    if name == "test_trigger":
        compute_fbank(ROOT / "conf" / "fbank.conf", dump(data, tmp_path / "dump"), data, Shard())
        gather_parts(data / "fbank", data / "feats.scp")
    recordings, supervisions = lhotse_import(data, tmp_path / "out")
    assert [(each.id, each.speaker, each.text) for each in supervisions] == [
        (row.id, row.speaker, row.text) for row in read_directory(data)
    ]
    # The stand-ins' calls, chapters and videos, and otherwise a clip.
    whole = {"sw0": 31, "fe_03": 31, "a_book": 23, "cmumosei": 8, "socialiq": 11, "": 3}
    for each in supervisions:
        seconds = next(seconds for mark, seconds in whole.items() if mark in each.recording_id)
        assert (each.duration, recordings[each.recording_id].duration) == pytest.approx(
            (3, seconds), abs=0.07
        )


def test_all_rows_of_all_eleven_corpora_are_found(layout):
    coverage = [row for row in read_tsv(layout.coverage) if row["set"] != "test_trigger"]
    assert len(coverage) == 3 * 11
    assert {(row["rows"], row["found"]) for row in coverage} == {("2", "2")}
    assert read_tsv(layout.coverage.with_name("missing.tsv")) == []


def test_text_sets_and_audio_sets_agree(layout):
    for name in SETS:
        for file in ("text", "utt2label", "utt2spk", "utt2corpus"):
            assert (layout.text(name) / file).read_bytes() == (layout.data(name) / file).read_bytes()
        assert not (layout.text(name) / "wav.scp").exists()
        assert [row.duration for row in read_directory(layout.data(name))] == pytest.approx(
            [3.0] * (4 if name == "test_trigger" else 22), abs=0.07
        )


@pytest.mark.parametrize(
    ("name", "clip", "speaker"),
    [
        ("dev", "common_voice_en_2", "commonvoice_2" + "x" * 127),
        ("train", "sw04026-A_000100-000400", "switchboard_1168"),
        ("train", "sw04026-B_000900-001200", "switchboard_1020"),
        ("train", "Ses03M_impro03_F019", "iemocap_Ses03F"),
        ("dev", "dev_dia1_utt0", "meld_Dr__Green_Mona_s_Date"),
        ("test", "test_dia1_utt0", "meld_Phoebe"),
        ("train", "-a_b-cdefg__11", "cmumosei__a_b_cdefg_"),
        ("dev", "_hij_klmnop_12", "cmumosi__hij_klmnop"),
        ("test", "qrstuvwxyz0_trimmed-out43", "socialiq_qrstuvwxyz0"),
        ("test", "s5_001_mic1", "vctk_s5"),
        ("dev", "MSP-IMPROV-S01A-M02-R-MF01", "mspimprov_M02"),
        ("train", "MSP-PODCAST_0001_0001", "msppodcast_127"),
        ("fisher", "fe_03_05851-B_000300-000600", "2790"),
        ("fisher", "fe_03_00001-A_000100-000400", "1602"),
        ("swbd", "sw02001-B_000300-000600", "1044"),
        ("ls", "196-7-0001", "196"),
    ],
)
def test_speakers_are_the_corpus_own(layout, standins, name, clip, speaker):
    assert by_name(layout.data(name), standins)[clip].speaker == speaker


@pytest.mark.parametrize("name", [*SETS, *SPEECH])
def test_ids_and_speakers_sort_alike(layout, name):
    pairs = [line.split() for line in (layout.data(name) / "utt2spk").read_bytes().splitlines()]
    assert pairs == sorted(pairs) == sorted(pairs, key=lambda pair: pair[::-1])
    assert all(key.startswith(speaker + b"-") for key, speaker in pairs)


@pytest.mark.parametrize(
    ("name", "kept", "held_out"),
    [
        ("ls", 15, 0),
        ("ls_dev", 12, 0),
        ("light", 12, 0),
        ("cv", 29, 4),
        ("cv_train", 14, 4),
        ("cv_all", 31, 4),
        ("swbd", 14, 6),
        ("fisher", 20, 0),
        ("lj", 12, 4),
        ("own", 22, 0),
    ],
)
def test_sizes_of_speech_sets(layout, name, kept, held_out):
    [summary] = read_tsv(layout.root / "data" / "local" / "speech" / name / "summary.tsv")
    assert (int(summary["kept"]), int(summary["held_out"])) == (kept, held_out)
    assert len(read_directory(layout.data(name))) == kept
    assert {bool(row.text) for row in read_directory(layout.data(name))} == {name != "light"}


def test_the_other_side_of_a_held_out_turn_is_left_out_too(layout, standins):
    kept = {name[8:16] for name in by_name(layout.data("swbd"), standins) if name.startswith("sw04026")}
    assert kept == {"A_000100", "B_000300", "A_000700", "B_000900"}


def test_transcripts_of_speech_sets(layout, standins):
    assert by_name(layout.data("lj"), standins)["LJ001-0007"].text == '"he is a fool'
    assert by_name(layout.data("ls"), standins)["19-7-0000"].text == "HE IS KIND"
    assert by_name(layout.data("fisher"), standins)["fe_03_00001-A_000700-001000"].text == "he is a fool"


def test_a_cap_does_not_let_held_out_clips_into_speech_sets(standins, tmp_path):
    context = make_context(tmp_path, standins.labels, standins.variables, SPEECH, max_utts=2)
    run(context, "prepare_text", "prepare_speech_cv")
    account = context.layout.root / "data" / "local" / "speech" / "cv"
    assert sorted(row["id"][-4:] for row in read_tsv(account / "left_out.tsv")) == [
        f"en_{at}" for at in range(2, 6)
    ]
    assert len(read_directory(context.layout.data("cv"))) == 2
    assert read_tsv(context.layout.text("rows.tsv"))[0] == {"set": "train", "rows": "22", "kept": "2"}


def test_real_corpora_in_their_own_layouts(standins, shared_data, tmp_path):
    corpora = dict.fromkeys(("LIBRISPEECH", "COMMONVOICE", "LJSPEECH"), str(shared_data / "speech"))
    speech = {**SPEECH, "ls": Speech("librispeech", ["test-other"])}
    context = make_context(tmp_path, standins.labels, corpora, speech)
    run(context, "prepare_text", "prepare_speech_ls", "prepare_speech_cv", "prepare_speech_lj")
    # The stand-in tables hold out LJ001-0002 to LJ001-0005.
    assert [len(read_directory(context.layout.data(name))) for name in ("ls", "cv", "lj")] == [100, 100, 28]
