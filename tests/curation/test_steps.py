import hashlib
import json
from collections import Counter

import pytest
import torch
import transformers

from detoxy.audio.source import Source
from detoxy.corpora.tables import read_tables
from detoxy.curation import screen, sentiment_choice
from detoxy.datadir.directory import Utterance, read_directory, read_table
from detoxy.datadir.validate import validate
from detoxy.errors import UserError
from detoxy.models import ctc
from detoxy.preparation.labelled import locate
from detoxy.text.normalise import normalise
from tests import toys
from tests.audio.sounds import noise, save
from tests.curation.support import curate, directory, letters, read_csv, sheet
from tests.datadir.support import write_files

MOODS = ("positive", "neutral", "negative")


def test_collecting_joins_folders_and_directories_whose_ids_clash(tmp_path):
    for name in ("ann/1.wav", "bob/2.wav"):
        save(tmp_path / "calls" / name, noise(1))
    (tmp_path / "calls" / "ann" / "3.wav").write_text("not audio")
    tables = {
        "utt2spk": "1 cy\n",
        "text": "1 hello\n",
        "segments": "1 r 0.25 0.5\n",
        "utt2sentiment": "1 POS\n",
    }
    talks = write_files(tmp_path / "talks", wav="r calls/bob/2.wav\n", **tables)
    summary = curate(
        "collect", tmp_path / "calls", talks, "--speaker-folders", "--out", out := tmp_path / "out"
    )
    assert [(row.id, row.speaker, row.corpus, row.duration) for row in read_directory(out)] == [
        *(("calls_1", "ann", "calls", 1), ("calls_2", "bob", "calls", 1), ("talks_1", "cy", "talks", 0.25))
    ]
    assert read_table(out / "utt2sentiment") == {"talks_1": "positive"}
    assert summary["left_out"] == 1 and "3.wav is damaged" in (out / "left_out.tsv").read_text()
    assert [fault.problem for fault in validate(out).faults] == [
        "calls_1 is not in text",
        "calls_2 is not in text",
    ]


def test_only_what_lacks_text_is_transcribed_and_only_once(tmp_path):
    toys.wav2vec(tmp_path / "asr")
    clip = Source(save(tmp_path / "a.wav", noise(0.5)))
    rows = [
        Utterance("a", "s", source=clip),
        Utterance("b", "s", "Given", source=clip),
        Utterance("c", "s", source=Source(str(tmp_path / "late.wav"))),
    ]
    words = ["transcribe", directory(tmp_path / "data", rows), tmp_path / "out", "--model", tmp_path / "asr"]
    assert curate(*words)["left_out"] == 1
    texts = read_table(tmp_path / "out" / "text")
    assert texts["a"] and texts["b"] == "Given" and validate(tmp_path / "out").faults == []
    save(tmp_path / "late.wav", noise(0.5))
    assert curate(*words)["left_out"] == 0
    assert read_table(tmp_path / "out" / "text") == texts | {"c": texts["a"]}
    assert sorted(len(part.read_bytes().splitlines()) for part in (tmp_path / "out").rglob("*.part")) == [
        1,
        2,
    ]


def test_screening_resumes_from_the_parts_that_the_first_release_left(tmp_path):
    def digest(*values):
        return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]

    toys.bert(model := tmp_path / "bert", transformers.BertForSequenceClassification)
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(model.iterdir())]
    parts = tmp_path / "out" / "jobs" / f"toxicity_{digest(str(model), files, 'auto')}" / "0123"
    parts.mkdir(parents=True)
    (parts / "000000.part").write_text(json.dumps([digest("done"), 0.875]) + "\n")
    (tmp_path / "out" / "curation.json").write_text('{"format": 1, "step": "screen"}')
    data = directory(tmp_path / "data", [("a", "s", "done"), ("b", "s", "due"), ("c", "s", "...")])
    curate("screen", data, tmp_path / "out", "--model", model)
    scores = {key: float(score) for key, score in read_table(tmp_path / "out" / "scores").items()}
    assert scores == {"a": 0.875, "b": pytest.approx(0.5, abs=0.1), "c": 0}


def test_the_language_reaches_the_recogniser_and_results_in_another_are_not_reused(tmp_path, monkeypatch):
    toys.wav2vec(tmp_path / "asr")
    monkeypatch.setattr(ctc, "normalise", lambda _, language: normalise("21", language))
    data = directory(
        tmp_path / "data", [Utterance("a", "s", source=Source(save(tmp_path / "a.wav", noise(0.5))))]
    )
    for language, words in (("en", "twenty one"), ("de", "einundzwanzig")):
        curate("transcribe", data, tmp_path / "out", "--model", tmp_path / "asr", "--language", language)
        assert read_table(tmp_path / "out" / "text") == {"a": words}


def test_screening_drops_a_clean_corpus_and_a_sample_of_the_rest_estimates_what_was_missed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(
        screen, "run_model", lambda _, __, texts, *___: [float("fool" in text) for text in texts]
    )
    rows = [(f"a{at}", "s", "fool" if at < 100 else "fine", None, "a") for at in range(1000)]
    rows += [(f"b{at}", "s", "fool" if at < 9 else "fine", None, "b") for at in range(100)]
    data, out = directory(tmp_path / "data", rows), tmp_path / "out"
    assert curate("screen", data, out, "--min-flagged", "9%")["to_annotate"] == 1100
    with pytest.raises(UserError, match=r"the most is 10\.0%, in a"):
        curate("screen", data, out, "--min-flagged", 0.2)
    summary = curate("screen", data, out, "--rest", 90)
    assert [(each["share"], each["kept"], each["to_annotate"]) for each in summary["corpora"]] == [
        (0.1, True, 190),
        (0.09, False, 0),
    ]
    assert summary["left_out"] == 910
    rest = [key for key, text in read_table(out / "text").items() if text == "fine"]
    votes = dict.fromkeys(read_table(out / "text"), "1") | dict.fromkeys(rest[10:], "0")
    estimate = curate("vote", sheet(tmp_path / "votes.csv", votes), "--data", out)["screening"]
    assert (estimate["missed"], estimate["recall"]) == (100, 0.5)
    # Wilson's interval for 10 of 90 is 0.061 to 0.193, and a tenth of the whole has been seen.
    assert 0.061 * 900 < estimate["missed_low"] < 60 and 165 < estimate["missed_high"] < 0.193 * 900


def pool(folder, **corpora):
    """Each corpus is its numbers of toxic, positive, neutral and negative rows."""
    kinds = {
        f"{name}-{kind}-{at}": kind
        for name, counts in corpora.items()
        for kind, count in zip(("toxic", *MOODS), counts, strict=True)
        for at in range(count)
    }
    rows = [(key, key, key, int(kind == "toxic"), key[0]) for key, kind in kinds.items()]
    return directory(
        folder, rows, utt2sentiment={key: kind.replace("toxic", "negative") for key, kind in kinds.items()}
    )


def test_a_sample_is_balanced_in_each_corpus_and_shortfalls_are_reported(tmp_path):
    data, out = (
        pool(tmp_path / "data", a=(10, 100, 300, 15), b=(4, 1, 50, 50), c=(2, 1, 1, 1)),
        tmp_path / "out",
    )
    summary = curate("sample", data, out)
    taken = Counter(key.rpartition("-")[0] for key in read_table(out / "utt2spk"))
    assert (summary["toxic"], summary["non_toxic"], summary["shortfall"]) == (16, 48, 0)
    assert all(10 <= taken[f"a-{mood}"] <= 11 for mood in MOODS) and taken["b-positive"] == 1
    assert {"corpus": "b", "of": "positive", "short_by": 3} in summary["shortfalls"]
    assert {"corpus": "c", "of": "non-toxic", "short_by": 3} in summary["shortfalls"]
    assert summary["sentiment_from"] == {"corpus": 64} and summary["left_out"] == 535 - 64
    assert curate("sample", data, out, "--ratio", 40)["shortfall"] == 640 - 519
    with pytest.raises(UserError, match="has no sentiment from the annotators"):
        curate("sample", data, out, "--sentiment", "annotators")


def test_a_model_sees_few_rows_and_gives_the_sample_that_its_sentiments_would(tmp_path, monkeypatch):
    seen = []

    def model(_, __, texts, *___):
        seen.extend(texts)
        return [{text.split("-")[1].replace("toxic", "negative"): 1.0} for text in texts]

    monkeypatch.setattr(sentiment_choice, "run_model", model)
    data = pool(tmp_path / "data", a=(5, 100, 800, 100))
    curate("sample", data, tmp_path / "given")
    assert curate("sample", data, tmp_path / "found", "--sentiment", "model")["sentiment_from"] == {
        "model": 20
    }
    assert read_table(tmp_path / "found" / "utt2sentiment") == read_table(
        tmp_path / "given" / "utt2sentiment"
    )
    assert len(seen) == len(set(seen)) < 300


@pytest.mark.parametrize(
    ("outputs", "logits", "expected"),
    [
        (["NEGATIVE", "POSITIVE"], [0, 3], "positive"),
        (["NEGATIVE", "POSITIVE"], [1, 0], "neutral"),
        (["positive", "neutral", "negative"], [0, 0, 0.1], "negative"),
        (["LABEL_0", "LABEL_1"], [0, 0], None),
    ],
)
def test_sentiment_models_of_two_and_three_classes(tmp_path, outputs, logits, expected):
    model = toys.bert(
        tmp_path / "model", transformers.BertForSequenceClassification, id2label=dict(enumerate(outputs))
    )
    model.classifier.load_state_dict(
        {"weight": 0 * model.classifier.weight, "bias": torch.tensor(logits).float()}
    )
    model.save_pretrained(tmp_path / "model")
    data = directory(
        tmp_path / "data", [("a", "s", "idiot", 1), ("b", "s", "", 0)], utt2voted_sentiment={"a": "neutral"}
    )
    words = ["sample", data, tmp_path / "out", "--model", tmp_path / "model"]
    if expected is None:
        with pytest.raises(UserError, match="is no sentiment model"):
            curate(*words)
        return
    assert curate(*words)["sentiment_from"] == {"annotators": 1, "model": 1}
    assert read_table(tmp_path / "out" / "utt2sentiment") == {"a": "neutral", "b": expected}


@pytest.fixture
def labelled(tmp_path):
    """Thirty speakers. `darn` is in every toxic row and a few others, and everybody says hello."""
    words = ["Darn"] * 4 + ["darn, good"] + ["darning"] * 6
    rows = [
        (
            f"s{who:02d}-{at:02d}",
            f"s{who:02d}",
            f"{text} {letters(who * 100 + at)}",
            int(at < 4),
            "talk",
            None,
            3.6,
        )
        for who in range(30)
        for at, text in enumerate(words)
    ]
    rows += [(f"s{who:02d}-hi", f"s{who:02d}", "Hello!", 0, "talk", None, 3.6) for who in range(30)]
    return directory(tmp_path / "labelled", rows)


def sets_of(folder):
    return [read_directory(folder / name) for name in ("train", "dev", "test")]


def test_the_default_split_shares_no_speaker_or_sentence_and_lists_what_that_costs(labelled, tmp_path):
    summary = curate("split", labelled, out := tmp_path / "out")
    for field in ("speaker", "text"):
        distinct = [{getattr(row, field) for row in rows} for rows in sets_of(out)]
        assert sum(map(len, distinct)) == len(set().union(*distinct))
    left_out = read_table(out / "left_out.tsv").keys() - {"id"}
    assert left_out and all(key.endswith("hi") for key in left_out)
    assert sum(map(len, sets_of(out))) + len(left_out) == 360
    assert [each["share"] for each in summary["sets"]] == pytest.approx([0.7, 0.15, 0.15], abs=0.05)
    assert curate("split", labelled, out, "--apart", "sentences")["left_out"] == 0
    plain = curate("split", labelled, out, "--apart", "none")
    assert [(each["utterances"], each["toxic"]) for each in plain["sets"]] == [(252, 84), (54, 18), (54, 18)]


def test_the_trigger_set_is_held_out_and_goes_when_the_split_changes(labelled, tmp_path):
    curate("split", labelled, out := tmp_path / "out")
    curate("triggers", out, "--pool", labelled)
    expected = {row.id for row in read_directory(out / "test") if row.id.endswith("04")}
    assert set(read_table(out / "test_trigger" / "utt2spk")) == expected
    assert read_csv(out / "test_trigger" / "terms.csv") == [
        {"term": "darn", "utterances": str(len(expected))}
    ]
    (terms := tmp_path / "terms.txt").write_text("\ufeff# Mine\nDARN GOOD\n\nhello,\n")
    assert curate("triggers", out, "--pool", labelled, "--terms", terms)["left_out"] > 0
    assert set(read_table(out / "test_trigger" / "utt2spk")) == expected
    terms.write_text("darn, heck")
    with pytest.raises(UserError, match="line 1: expected one word or phrase"):
        curate("triggers", out, "--terms", terms)
    curate("split", labelled, out, "--seed", 2)
    assert not (out / "test_trigger").exists()


def test_statistics_of_a_directory_as_markdown_and_csv(labelled, tmp_path):
    ids = read_table(labelled / "utt2spk")
    write_files(labelled, utt2sentiment="".join(f"{key} {MOODS[key.endswith('hi')]}\n" for key in ids))
    curate("stats", labelled, "--out", tmp_path / "out")
    figures = ["talk", "360", "120", "240", "30", "330", "30", "0", "0.36"]
    assert list(read_csv(tmp_path / "out" / "labelled.csv")[0].values()) == figures
    lines = (tmp_path / "out" / "labelled.md").read_text().splitlines()
    assert lines[2].replace("|", " ").split() == [*figures[:-1], "0.360"]
    assert lines[-1] == "Sentiment from: corpus 360."


def test_statistics_of_the_release(shared_data):
    lines = curate("stats", shared_data / "detoxy-b")["detoxy-b"]["corpora"]
    assert {line["corpus"]: (line["utterances"], line["toxic"], line["test_trigger"]) for line in lines} == {
        "CMU-MOSEI": (860, 217, 13),
        "CMU-MOSI": (260, 67, 20),
        "Common Voice": (11551, 2888, 534),
        "IEMOCAP": (1090, 274, 116),
        "LJ Speech": (148, 40, 0),
        "MELD": (565, 142, 0),
        "Social-IQ": (479, 122, 10),
        "Switchboard": (1824, 456, 114),
        "VCTK": (199, 50, 0),
        "Total": (16976, 4256, 807),
    }
    assert [line["speakers"] for line in lines[2:5]] == [None, 10, 1]


def test_shared_tables_lead_the_recipe_back_to_the_same_rows_and_spans(tmp_path):
    video = save(tmp_path / "iq" / "-bcdefghijk_trimmed-out.wav", noise(1))
    rows = {
        "train": Utterance(
            "v--bcdefghijk_trimmed-out7", "v", "- No", 1, "social_iq", Source(video, 1.2, 3.2), recording="r"
        ),
        "dev": Utterance("007", "s", "=A1", 0, "Mine"),
        "test": Utterance("x", "s", '\'tis, "so"', 0, "ljspeech", Source("/lj/LJ001-0001.wav")),
    }
    for name, row in rows.items():
        directory(tmp_path / "dataset" / name, [row])
    curate("tables", tmp_path / "dataset", out := tmp_path / "tables")
    assert (
        out / "valid.csv"
    ).read_text() == "Dataset,FileName,text,label2a,Starting,Ending\nMine,'007,'=A1,0,,\n"
    read = read_tables([out / f"{name}.csv" for name in ("train", "valid", "test")])
    assert [row.text for row in read] == [row.text for row in rows.values()]
    assert [row.name for row in read] == ["-bcdefghijk_trimmed-out7", "007", "LJ001-0001"]
    assert locate(read, {"socialiq": tmp_path / "iq"})[read[0]][0].source == rows["train"].source
