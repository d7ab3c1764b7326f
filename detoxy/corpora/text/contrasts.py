"""The model-written, model-labelled sentences of egs/detoxy/contrasts, whose README describes them."""

from pathlib import Path

from detoxy.config.profile import ROOT
from detoxy.corpora.corpus import Root, TextCorpus, labelled_text
from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError
from detoxy.text.table import parse_share, read_rows

_FOLDER = "egs/detoxy/contrasts"
CATEGORIES = ("profanity", "insult", "threat", "identity_attack", "sexual")


def _read(root: Path) -> dict[str, list[Utterance]]:
    sets: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": []}
    if not (tables := sorted(root.glob("*.tsv"))):
        raise UserError(f"CONTRASTS is {root}; expected a folder of .tsv files, like {_FOLDER}")
    rows = (row for table in tables for row in read_rows(table, ["split", "text", "label", *CATEGORIES]))
    for number, row in enumerate(rows):
        if (split := row["split"].lower()) not in sets:
            raise row.error(f"the split is '{row['split']}'; expected train, dev or test")
        categories = {name: row.parse(name, parse_share) for name in CATEGORIES}
        share = row.parse("label", parse_share)
        sets[split].append(labelled_text(f"contrasts_{number:06d}", row["text"], share, categories))
    return sets


CORPUS = TextCorpus(Root("CONTRASTS", _FOLDER, shipped=ROOT / _FOLDER), _read)
