import csv
import hashlib
from collections import Counter

import pytest

from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.datadir.categories import read_categories
from detoxy.datadir.directory import read_directory
from detoxy.preparation.text_sets import SPANS, TextSetSettings, prepare_text_sets
from detoxy.text.normalise import normalise
from tests.corpora.standins import write_table

SHARED = {"convabuse": "convabuse", "davidson": "davidson", "toxic_spans": "toxic-spans"}


def prepare(name, root, out):
    folders = {split: out / split for split in TEXT_CORPORA[name].splits}
    prepare_text_sets(TextSetSettings(name, root), folders, out / "summary.tsv")
    return {split: read_directory(folder) for split, folder in folders.items()}


@pytest.mark.parametrize("name", SHARED)
def test_the_pinned_checksums_are_those_of_the_real_files(shared_data, name):
    files = (shared_data / "text" / SHARED[name]).glob("*.csv")
    assert {
        each.url.rpartition("/")[2]: each.checksum for each in TEXT_CORPORA[name].root.archives.values()
    } == {file.name: f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}" for file in files}


def test_convabuse_has_its_annotators_shares_and_its_own_splits(shared_data):
    root = shared_data / "text" / "convabuse"
    sets = TEXT_CORPORA["convabuse"].read(root)
    with (root / "ConvAbuseEMNLPtest.csv").open(newline="") as stream:
        source = list(csv.DictReader(stream))
    expected = {}
    for row in source:
        # The share of each annotator's answers that are 1, whether the cell has one answer or several.
        ones = {key: cell.count("1") / (cell.count(",") + 1) for key, cell in row.items() if cell}
        count = sum(key.endswith("_racist") for key in ones)
        abusive = sum(share for key, share in ones.items() if "is_abuse.-" in key) / count
        if abs(abusive - 0.5) > 1e-6:
            sexist = sum(share for key, share in ones.items() if key.endswith("_sexist")) / count
            expected[row["user"].strip(), row["example_id"][:-2]] = pytest.approx((abusive, sexist))
    assert {
        (row.text, row.id[10:]): (row.share or row.label, row.categories["sexist"]) for row in sets["test"]
    } == expected
    assert len(expected) < len(source) == 853 and len(sets["train"]) == 2501
    assert [any(row.share == 0.5 for row in rows) for rows in sets.values()] == [True, False, False]


def test_davidson_is_cleaned_and_its_sentences_stay_together(tmp_path):
    header = ("", "count", "hate_speech", "offensive_language", "neither", "class", "tweet")
    tweet = "!!! RT @a_b@d: me@mail.com you &amp; me@home &#8220;@c: fool&#8221; http://t.co/x ART htt&#8230;"
    rows = [(0, 4, 1, 2, 1, 1, tweet)]
    rows += [
        (at, 3, 0, at % 2 * 3, 3 - at % 2 * 3, 1, f"@u{at} Word {at % 40}{'!' * (at // 40)}")
        for at in range(120)
    ]
    write_table(tmp_path / "in" / "labeled_data.csv", rows, header)
    sets = prepare("davidson", tmp_path / "in", tmp_path)
    first = min((row for rows in sets.values() for row in rows), key=lambda row: row.id)
    assert (first.text, first.share) == ("!!! you & me@home “ fool” ART", 0.75)
    assert first.categories == {"class:hate": 0.25, "class:offensive": 0.5, "class:neither": 0.25}
    sentences = Counter(each for rows in sets.values() for each in {normalise(row.text) for row in rows})
    assert set(sentences.values()) == {1} and sum(map(len, sets.values())) == 121 and all(sets.values())


def test_toxic_spans_gives_categories_and_marked_words(tmp_path):
    comments = [(7, "  You\n\nstupid idiot, go"), *((at, f"sly {'a' * at}") for at in range(8, 14))]
    write_table(tmp_path / "comments.csv", comments, ("comment_id", "comment_text"))
    raters = [(at, 7) for at in range(4)] + [(at, at) for at in range(8, 14)]
    write_table(tmp_path / "annotations.csv", raters, ("annotation", "comment_id"))
    spans = [(0, "Insult", 7, 13), (0, "Insult", 14, 19), (1, "Insult", 14, 19), (2, "Threat", 21, 23)]
    broken = [(3, "Insu", 7, 13), (3, "Threat", 21, 99)]
    write_table(tmp_path / "spans.csv", spans + broken, ("annotation", "type", "start", "end"))
    sets = prepare("toxic_spans", tmp_path, tmp_path / "out")
    [(split, row)] = [(split, row) for split, rows in sets.items() for row in rows if row.categories]
    assert (row.text, row.label) == ("You stupid idiot, go", 1)
    assert {name: share for name, share in row.categories.items() if share} == {"insult": 0.5, "threat": 0.25}
    assert read_categories(tmp_path / "out" / split / SPANS) == {
        row.id: {"1:insult": 0.25, "2:insult": 0.5, "3:threat": 0.25}
    }
