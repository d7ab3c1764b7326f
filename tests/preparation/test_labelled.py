"""Coverage: no row vanishes."""

import os
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from detoxy.audio import decode
from detoxy.config.schema import Speech
from detoxy.corpora.release import TRIGGER_CORPORA
from detoxy.corpora.tables import read_tables
from detoxy.datadir.directory import read_directory
from detoxy.text.normalise import normalise
from local.shared.labelled import labelled_sets
from tests.audio.sounds import program, save, sphere
from tests.corpora.stages import make_context, read_tsv, run, run_labelled
from tests.corpora.standins import write_table


def write_labels(folder, train):
    for table, rows in (("train", train), ("valid", [lj(2)]), ("test", [lj(3)])):
        write_table(folder / f"{table}.csv", rows)
    return folder


def lj(number):
    return "LJ Speech", f"LJ001-{number:04d}", "some words", 0


def test_each_missing_row_has_its_reason_and_the_rest_go_on(standins, tmp_path):
    corpora = {name: standins.variables[name] for name in ("LJSPEECH", "CMU_MOSEI")}
    (clips := tmp_path / "cv" / "clips").mkdir(parents=True)
    (clips / "common_voice_en_1.mp3").touch()
    (clips / "common_voice_en_2.mp3").write_text("<html>")
    wanted = {
        ("Common Voice", "common_voice_en_1", "x", 0): "is empty",
        ("Common Voice", "common_voice_en_2", "x", 0): "common_voice_en_2.mp3",
        ("lj_speech", "LJ009-0001", "x", 0): "there is no LJ009-0001.wav below",
        ("LJ Speech", "../LJ001-0001", "x", 0): "its FileName is not one of LJ Speech",
        ("VCTK", "p225_001_mic1", "x", 0): "VCTK is not set",
        ("mine", "a;rm|", "x", 0): "its Dataset is none of",
        ("CMU-MOSEI", "238060_1", "x", 0): "needs Starting and Ending",
        ("CMU-MOSEI", "238060_2", "x", 0, 3, 2): "does not end after it starts",
        ("CMU-MOSEI", "238060_3", "x", 0, 50, 52): "no samples",
    }
    labels = write_labels(tmp_path / "labels", [*wanted, lj(1)])
    context = make_context(tmp_path, labels, {**corpora, "COMMONVOICE": str(clips.parent)})
    run_labelled(context)
    layout = context.layout
    reasons = {
        row["id"].partition("-")[2]: row["reason"]
        for row in read_tsv(layout.coverage.with_name("missing.tsv"))
    }
    assert len(reasons) == len(wanted)
    for row, reason in wanted.items():
        assert reason in reasons[row[1]]
    assert {"set": "train", "corpus": "ljspeech", "rows": "3", "found": "1"} in read_tsv(layout.coverage)
    assert [row.id for row in read_directory(layout.data("train"))] == ["ljspeech_LJ-LJ001-0001"]
    assert len(read_directory(layout.text("train"))) == 10


def test_an_empty_set_stops_the_run_with_the_cause(standins, tmp_path):
    labels = write_labels(tmp_path / "labels", [("VCTK", "p225_001_mic1", "x", 0)])
    context = make_context(tmp_path, labels, {"LJSPEECH": standins.variables["LJSPEECH"]})
    with pytest.raises(SystemExit, match=r"none of the 1 rows of train has audio \(1: VCTK is not set\)"):
        run_labelled(context)


def test_a_test_t_with_no_row_in_the_corpora_is_counted_and_not_scored(standins, tmp_path):
    labels = write_labels(tmp_path / "labels", [lj(1)])
    write_table(labels / "trigger_test.csv", [("VCTK", "p225_001_mic1", "x", 0)])
    corpora = {"LJSPEECH": standins.variables["LJSPEECH"]}
    run_labelled(context := make_context(tmp_path, labels, corpora))
    assert {"set": "test_trigger", "corpus": "vctk", "rows": "1", "found": "0"} in read_tsv(
        context.layout.coverage
    )
    for tables in (labels, None):
        assert labelled_sets(make_context(tmp_path, tables, corpora)) == ["train", "dev", "test"]
        for others in ({}, standins.variables):
            assert "test_trigger" in labelled_sets(make_context(tmp_path, tables, others))


def test_what_is_held_out_of_speech_sets_follows_a_disjoint_split(tmp_path):
    rows = [("LJ Speech", f"LJ001-{at:04d}", f"line {at // 2}", at // 2 % 2) for at in range(40)]
    for table, part in (("train", rows[::2]), ("valid", rows[1:20:2]), ("test", rows[21::2])):
        write_table(tmp_path / "labels" / f"{table}.csv", part)
    write_table(tmp_path / "labels" / "trigger_test.csv", rows[:1])
    for row in rows:
        save(tmp_path / "lj" / "wavs" / f"{row[1]}.wav", np.zeros(800))
    (tmp_path / "lj" / "metadata.csv").write_text("".join(f"{row[1]}|x|x\n" for row in rows))
    corpora, speech = {"LJSPEECH": str(tmp_path / "lj")}, {"lj": Speech("ljspeech")}
    context = make_context(tmp_path, tmp_path / "labels", corpora, speech, split="disjoint")
    run(context, "prepare_text", "prepare_speech_lj")
    train = {row.id[-10:] for row in read_directory(context.layout.text("train"))}
    assert 26 <= len(train) <= 30 and train.isdisjoint({"LJ001-0000", "LJ001-0001"})
    assert {row.id[-10:] for row in read_directory(context.layout.data("lj"))} == train


def test_a_disjoint_split_of_the_release(shared_data, tmp_path):
    run(context := make_context(tmp_path, shared_data / "detoxy-b", split="disjoint"), "prepare_text")
    sets = [read_directory(context.layout.text(name)) for name in ("train", "dev", "test", "test_trigger")]
    assert sum(map(len, sets)) == len({row.id for rows in sets for row in rows}) == 16976
    assert {row.corpus for row in sets[3]} == TRIGGER_CORPORA and len(sets[3]) == 807
    train, dev, test, trigger = ({normalise(row.text) for row in rows} for rows in sets)
    assert train.isdisjoint(dev) and (train | dev).isdisjoint(test | trigger)
    for rows, share in zip(sets, (0.7, 0.15, 0.15), strict=False):
        assert len(rows) == pytest.approx((16976 - 807) * share, rel=0.02)
        assert sum(row.label for row in rows) == pytest.approx(4256 * share, rel=0.02)
        assert sum(row.label for row in rows if row.corpus == "commonvoice") == pytest.approx(
            2888 * share, rel=0.2
        )


def test_social_iq_spans_are_widened_when_empty_and_stop_at_the_end(standins, tmp_path):
    times = [("0:00:04", "0:00:04"), ("0:00:00", "0:00:00"), ("0:00:09", "0:01:00")]
    rows = [("Social-IQ", f"qrstuvwxyz0_trimmed-out{at}", "x", 0, *span) for at, span in enumerate(times)]
    context = make_context(tmp_path, write_labels(tmp_path / "labels", rows), standins.variables)
    run_labelled(context)
    spans = [
        (row.source.start, row.source.end, row.duration)
        for row in read_directory(context.layout.data("train"))
    ]
    assert spans == [(3.7, 4.7, 1.0), (0.0, 0.7, 0.7), (9.2, 11.0, 1.8)]


def test_further_tables_add_rows_and_a_clip_that_is_also_test_is_not_speech_to_train_on(standins, tmp_path):
    labels = write_labels(tmp_path / "labels", [lj(1), lj(3)])
    write_table(tmp_path / "msp" / "train.csv", [("MSP-Podcast", "MSP-PODCAST_0001_0001.wav", "x", 1)])
    speech = {"clean": Speech("labelled")}
    context = make_context(tmp_path, labels, standins.variables, speech, further=[tmp_path / "msp"])
    run_labelled(context)
    run(context, "prepare_speech_clean")
    assert len(read_directory(context.layout.data("train"))) == 3
    assert [row.id for row in read_directory(context.layout.data("clean"))] == [
        "ljspeech_LJ-LJ001-0001",
        "msppodcast_127-MSP-PODCAST_0001_0001.wav",
    ]


def test_text_is_prepared_even_if_a_corpus_is_broken(standins, tmp_path):
    shutil.copytree(standins.variables["COMMONVOICE"], tmp_path / "cv")
    next((tmp_path / "cv").rglob("validated.tsv")).write_text("not a table")
    context = make_context(
        tmp_path, standins.labels, {"COMMONVOICE": str(tmp_path / "cv"), "VCTK": "/no/such"}
    )
    run(context, "prepare_text")
    assert len(read_directory(context.layout.text("train"))) == 22


def released_file(row):
    """The variable and file of a released row, from the corpora's own descriptions."""
    name = row.name
    folders = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}
    return {
        "cmumosei": ("CMU_MOSEI", f"Raw/Audio/Full/WAV_16000/{name.rstrip('0123456789')[:-1]}.wav"),
        "cmumosi": ("CMU_MOSI", f"Raw/Audio/WAV_16000/Segmented/{name}.wav"),
        "commonvoice": ("COMMONVOICE", f"en/clips/{name}.mp3"),
        "iemocap": ("IEMOCAP", f"Session{name[4]}/sentences/wav/{name[:-5]}/{name}.wav"),
        "ljspeech": ("LJSPEECH", f"wavs/{name}.wav"),
        "meld": ("MELD", f"{folders.get(name.split('_')[0])}/{name.partition('_')[2]}.mp4"),
        "socialiq": ("SOCIAL_IQ", f"raw/acoustic/wav/{name[:11]}_trimmed-out.wav"),
        "switchboard": ("SWBD", f"data/{name[:7]}.sph"),
        "vctk": ("VCTK", f"wav48_silence_trimmed/{name.split('_')[0]}/{name}.flac"),
    }[row.corpus]


@pytest.mark.slow
def test_every_released_row_is_mapped(shared_data, tmp_path, monkeypatch):
    """The files are links to three silences: a clip, a minute, and a recording longer than any call."""
    for name, seconds in (("clip", 0.05), ("minute", 60), ("long", 1800)):
        soundfile.write(tmp_path / name, np.zeros((int(seconds * 4000), 2), np.int16), 4000, format="WAV")
    silences = {"socialiq": "minute", "cmumosei": "long", "switchboard": "long"}
    labels = shared_data / "detoxy-b"
    corpora, files, links = {}, {}, {}
    for row in read_tables([labels / f"{name}.csv" for name in ("train", "valid", "test")]):
        variable, file = released_file(row)
        corpora[variable] = f"{tmp_path}/{variable}"
        files[row.name] = path = f"{tmp_path}/{variable}/{file}"
        links[path] = f"{tmp_path}/{silences.get(row.corpus, 'clip')}"
    for folder in set(map(os.path.dirname, links)):
        os.makedirs(folder, exist_ok=True)
    for path, silence in links.items():
        os.link(silence, path)
    measure, lengths = decode.measure, {}

    def measure_once(source):
        """Links to one file under one suffix decode alike."""
        same = replace(source, location=(os.stat(source.location).st_ino, source.location[-4:]))
        return lengths.get(same) or lengths.setdefault(same, measure(source))

    monkeypatch.setattr(decode, "measure", measure_once)
    context = make_context(tmp_path, labels, corpora)
    run_labelled(context)

    sets = {
        name: read_directory(context.layout.data(name)) for name in ("train", "dev", "test", "test_trigger")
    }
    assert [len(rows) for rows in sets.values()] == [11824, 2602, 2550, 807]
    rows = {row.id.partition("-")[2]: row for name in ("train", "dev", "test") for row in sets[name]}
    assert {name: row.source.location for name, row in rows.items()} == files
    assert sorted(Counter(row.corpus for row in rows.values()).values()) == [
        *(148, 199, 260, 479, 565, 860, 1090, 1824, 11551)
    ]
    call = rows["sw04026-A_021277-021415"].source
    assert (call.channel, call.start, call.end) == (0, 212.77, 214.15)
    speakers = Counter(corpus for corpus, _ in {(row.corpus, row.speaker) for row in rows.values()})
    assert [speakers[name] for name in ("iemocap", "vctk", "cmumosei", "cmumosi", "socialiq")] == [
        10,
        91,
        669,
        78,
        303,
    ]
    assert sum(row.duration for row in rows.values() if row.corpus == "switchboard") / 3600 == pytest.approx(
        2.73, abs=0.005
    )
    assert min(row.duration for row in rows.values() if row.corpus == "socialiq") >= 0.7


def test_a_missing_sph2pipe_stops_the_check_until_it_is_installed(standins, tmp_path, monkeypatch):
    (calls := tmp_path / "swbd").mkdir()
    sphere(calls / "sw02001.sph", "ulaw,embedded-shorten-v2.00", b"ajkg", count=16000)
    labels = write_labels(tmp_path / "labels", [("Switchboard", "sw02001-B_000050-000125", "x", 0)])
    context = make_context(tmp_path, labels, {**standins.variables, "SWBD": str(calls)})
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="only sph2pipe can read"):
        run_labelled(context)
    assert not list((context.layout.root / "data" / "local" / "checks").iterdir())
    plain = save(tmp_path / "plain.wav", np.zeros((16000, 2)), 8000)
    program(tmp_path, "sph2pipe", f"/bin/cat '{plain}'", monkeypatch)
    run_labelled(context)
    assert [row.duration for row in read_directory(context.layout.data("train"))] == [0.75]
    assert (context.layout.data("train") / "reco2dur").read_text() == "switchboard_sw02001-B 2\n"


def test_a_clip_that_turns_out_too_long_is_listed(standins, tmp_path):
    save(tmp_path / "vctk" / "p225_001_mic1.flac", np.zeros(1000 * 601), 1000)
    labels = write_labels(tmp_path / "labels", [("VCTK", "p225_001_mic1", "x", 0), lj(1)])
    context = make_context(tmp_path, labels, {**standins.variables, "VCTK": str(tmp_path / "vctk")})
    run_labelled(context)
    [missing] = read_tsv(context.layout.coverage.with_name("missing.tsv"))
    assert missing["reason"].startswith("it lasts 601 s")


def test_a_chapter_of_libri_light_with_no_voice_activity_is_listed(standins, tmp_path):
    book = (
        shutil.copytree(standins.folder / "librilight" / "small", tmp_path / "light" / "small")
        / "100"
        / "a_book"
    )
    for name in ("bare", "silent"):
        shutil.copyfile(book / "chapter_64kb.flac", book / f"{name}.flac")
    (book / "silent.json").write_text('{"voice_activity": []}')
    corpora = {"LIBRILIGHT": str(tmp_path / "light")}
    context = make_context(tmp_path, standins.labels, corpora, {"light": Speech("librilight")})
    run(context, "prepare_speech_light")
    assert read_tsv(context.layout.root / "data" / "local" / "speech" / "light" / "left_out.tsv") == [
        {"id": f"100-a_book-{name}_0000", "reason": "no_length"} for name in ("bare", "silent")
    ]
