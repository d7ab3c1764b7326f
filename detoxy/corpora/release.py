"""The tables of DeToxy-B. They have no licence file, so they are fetched and never shipped."""

import hashlib
from pathlib import Path

URL = (
    "https://raw.githubusercontent.com/Sreyan88/Toxicity-Detection-in-Spoken-Utterances/"
    "37a9c052601bb9e5ac3d8671c50d7717374d3829/data"
)
# The table of each labelled set. Only test_trigger may be absent.
TABLES = {"train": "train.csv", "dev": "valid.csv", "test": "test.csv", "test_trigger": "trigger_test.csv"}
TRIGGER_CORPORA = {"cmumosei", "cmumosi", "commonvoice", "iemocap", "socialiq", "switchboard"}
SHA256 = {
    "train.csv": "d1ebf5bea8223d5d601c9506c48a31b0b9047fca768080784c16fafcebc047ae",
    "valid.csv": "7ef5b14687009ffeaf460369ec3aa6c365f3914d32514fc26463d253c251c9fa",
    "test.csv": "55403f8812ccb022ffae32476bcacfec7e2eb795524e7c906be761eb7c331219",
    "trigger_test.csv": "fb3336027f8893e75a8e0682caad4452900446d67cf2f24fde2903b2828d7526",
}


def is_release(folder: Path) -> bool:
    """Whether the tables that a folder has are those of the release, byte for byte."""
    return all(
        hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
        for name, digest in SHA256.items()
        if (folder / name).exists()
    )
