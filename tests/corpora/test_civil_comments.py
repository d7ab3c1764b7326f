import json

import pyarrow
import pyarrow.parquet
import pytest

from detoxy.datadir.directory import read_directory
from tests.corpora.stages import make_context, run
from tests.corpora.standins import write_table, write_text
from tests.datadir.support import contents

TRAIN = [("NA", 0.0), ('One,\n"two"', 0.5), ("", 0.499), ("idiot", 1.0)]
DEV = [("fine", 0.1), ("fool", 0.9)]


def prepare(root, folder, max_utts=None):
    context = make_context(folder, corpora={"CIVIL_COMMENTS": str(root)}, max_utts=max_utts)
    run(context, "prepare_civil_comments")
    sets = (read_directory(context.layout.text(f"civil_comments_{name}")) for name in ("train", "dev"))
    return [[(row.text, row.label) for row in rows] for rows in sets]


def kaggle(home):
    write_table(home / "train.csv", TRAIN, ("comment_text", "target"))
    write_table(home / "test_public_expanded.csv", DEV, ("comment_text", "toxicity"))
    write_table(home / "test.csv", [("unlabelled",)], ("comment_text",))


def hub(home):
    (home / "data").mkdir(parents=True)
    files = {
        "train-00000-of-00002": TRAIN[:2],
        "train-00001-of-00002": TRAIN[2:],
        "validation-00000-of-00001": DEV,
    }
    for name, rows in {**files, "test-00000-of-00001": DEV}.items():
        texts, scores = zip(*rows, strict=True)
        table = pyarrow.table({"text": texts, "toxicity": pyarrow.array(scores, pyarrow.float32())})
        pyarrow.parquet.write_table(table, home / "data" / f"{name}.parquet")


def json_lines(home):
    for name, rows in (("train", TRAIN), ("dev", DEV)):
        lines = [json.dumps({"text": text or None, "label": score >= 0.5}) for text, score in rows]
        write_text(home / f"{name}.jsonl", [*lines, ""])


@pytest.mark.parametrize("write", [kaggle, hub, json_lines])
def test_every_form_gives_the_same_sets(tmp_path, write):
    write(tmp_path / "comments")
    assert prepare(tmp_path / "comments", tmp_path) == [
        [("NA", 0), ('One, "two"', 1), ("", 0), ("idiot", 1)],
        [("fine", 0), ("fool", 1)],
    ]


def test_a_lone_file_gives_up_a_twentieth_for_dev(shared_data, tmp_path):
    root = shared_data / "civil-comments"
    train, dev = prepare(root, tmp_path)
    assert (len(train + dev), sum(label for _, label in train + dev)) == (3000, 1500)
    assert 150 <= len(dev) < 160
    assert not set(train) & set(dev)
    assert [len(rows) for rows in prepare(root / "civil_comments_3000.jsonl", tmp_path, 20)] == [20, 20]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("a.csv", ["text,toxicity", "x,75"], "a.csv, line 2: the score is '75'"),
        ("a.csv", ["id,comment_text", "1,x"], "no column toxicity"),
        ("a.csv", ["text,toxicity", "x,1"], "too few comments"),
        ("a.jsonl", ['{"text": "x", "label": 1}', "{"], "line 2 is not a JSON object"),
        ("a.jsonl", ['{"text": "x", "label": null}'], "line 1: the score is None"),
        ("a.parquet", ["<html>"], "not a whole parquet file"),
        ("a.zip", [], "expected a file ending in"),
    ],
)
def test_faults(tmp_path, name, lines, message):
    write_text(tmp_path / name, lines)
    with pytest.raises(SystemExit, match=message):
        prepare(tmp_path / name, tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_its_categories_are_a_corpus_of_their_own(tmp_path, suffix):
    header, home = ("text", "toxicity", "obscene", "threat"), tmp_path / "comments"
    rows = [dict(zip(header, row, strict=True)) for row in [("a", 0.7, 0.1, None), ("b", 0.0, 0.0, 0.0)]]
    for name in ("train", "dev"):
        write_table(path := home / f"{name}.{suffix}", map(dict.values, rows), header)
        if suffix == "jsonl":
            write_text(path, map(json.dumps, rows))
        if suffix == "parquet":
            schema = pyarrow.schema({"text": pyarrow.string()} | dict.fromkeys(header[1:], pyarrow.float32()))
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows, schema), path)
    context = make_context(tmp_path, corpora={"CIVIL_COMMENTS": str(home)})
    run(context, "prepare_civil_comments", "prepare_civil_comments_categories")
    plain, full = (
        contents(context.layout.text(f"civil_comments{name}_train")) for name in ("", "_categories")
    )
    assert plain["utt2label"] == "train_00000000 1\ntrain_00000001 0\n" and "utt2categories" not in plain
    assert full["utt2label"] == "train_00000000 0.7\ntrain_00000001 0\n"
    assert full["utt2categories"] == "train_00000000 profanity=0.1\ntrain_00000001 profanity=0 threat=0\n"


def test_categories_that_are_asked_for_must_be_there(tmp_path):
    kaggle(tmp_path / "comments")
    context = make_context(tmp_path, corpora={"CIVIL_COMMENTS": str(tmp_path / "comments")})
    with pytest.raises(SystemExit, match="has none of the columns"):
        run(context, "prepare_civil_comments_categories")
