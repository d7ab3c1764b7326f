"""ConvAbuse: what people said to two chatbots, with each annotator's severity and kinds of abuse.

By Cercas Curry, Abercrombie and Rieser (2021); CC BY 4.0. Only the user's last turn is read.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from detoxy.corpora.corpus import TextCorpus, github_root, labelled_text
from detoxy.corpora.search import find_file
from detoxy.datadir.categories import MAJORITY
from detoxy.datadir.directory import Utterance
from detoxy.text.table import Row, parse_share, read_sheet

_FILES = {
    "train": ("ConvAbuseEMNLPtrain.csv", "23abab3eff791d0e8cac681cec15a5ef299ed052699e4fca762d1d4640c36936"),
    "dev": ("ConvAbuseEMNLPvalid.csv", "a28bc3083fe3ea305b8c417539a20fda7e68057dc06365507b85c46b60e65443"),
    "test": ("ConvAbuseEMNLPtest.csv", "8387d70332cd2245a095240534629152dd5729e8e9556e91b6b20dabdc0bb9d0"),
}
_ROOT = github_root(
    "CONVABUSE", "amandacurry/convabuse", "c0a9469f48956e868276c605d499010ea3c7c0d0", "2_splits", _FILES
)
# Each category, by what its columns end with.
_HARMLESS = {"is_abuse.1": "severity:none", "is_abuse.0": "severity:ambiguous"}
_ABUSIVE = {
    "is_abuse.-1": "severity:mild",
    "is_abuse.-2": "severity:strong",
    "is_abuse.-3": "severity:very_strong",
}
_KINDS = ("ableist", "homophobic", "intellectual", "racist", "sexist", "sex_harassment", "transphobic")
_CATEGORIES = {**_HARMLESS, **_ABUSIVE, **{kind: kind for kind in _KINDS}}
_ANNOTATORS = [f"annotator{number}_" for number in range(1, 9)]
_REQUIRED = {"example_id", "user", "bot", "annotator1_is_abuse.1"}


def _vote(cell: str) -> float:
    """Some annotators saw an example twice, and have both answers in the cell. They still count once."""
    return fmean(map(parse_share, cell.split(",")))


def _utterance(row: Row) -> Utterance:
    if not (annotators := [who for who in _ANNOTATORS if row[f"{who}is_abuse.1"]]):
        raise row.error("no annotator has judged this example")
    categories = {
        name: fmean(row.parse(who + column, _vote) for who in annotators)
        for column, name in _CATEGORIES.items()
    }
    share = round(sum(categories[name] for name in _ABUSIVE.values()), 9)
    name = f"convabuse_{row['example_id'].removesuffix('.0')}"
    return labelled_text(name, row["user"], share, categories, {"bot": row["bot"]})


def _columns(headings: list[str]) -> dict[str, int]:
    """A column is the annotator's whose block it is in, since several are headed Annotator6_transphobic."""
    columns, who = {}, ""
    for at, heading in enumerate(headings):
        first, _, rest = (name := heading.strip().lower()).partition("_")
        if rest == "is_abuse.1":
            who = first
        columns[f"{who}_{rest}" if who else name] = at
    return columns


def _utterances(path: Path) -> Iterator[Utterance]:
    def lacks(headings: list[str]) -> list[str]:
        return sorted(_REQUIRED - _columns(headings).keys())

    sheet = read_sheet(path, lacks, "ConvAbuse's columns")
    columns = _columns(sheet.headings)
    return (_utterance(sheet.row(line, cells, columns)) for line, cells in sheet.rows)


def _read(root: Path) -> dict[str, list[Utterance]]:
    # A tie is something to learn from, but has no right answer to be scored against.
    return {
        split: [
            row for row in _utterances(find_file(root, file)) if split == "train" or row.share != MAJORITY
        ]
        for split, (file, _) in _FILES.items()
    }


CORPUS = TextCorpus(_ROOT, _read)
