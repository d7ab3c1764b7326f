"""Which files of a transformers folder hold its weights, and its tokens."""

import fnmatch
import re
from collections.abc import Collection
from pathlib import Path

# A CTC model has one of these.
TOKENISER_FILES = ("vocab.json", "tokenizer.json")
# In order of preference. Variants, such as model.fp32-00001-of-00002.safetensors, repeat the same weights.
_SHARD = "-?????-of-?????"
_PATTERNS = [
    "model.safetensors",
    f"model{_SHARD}.safetensors",
    "pytorch_model.bin",
    f"pytorch_model{_SHARD}.bin",
]


def weight_names(names: Collection[str]) -> list[str]:
    """The one file or the whole set of shards to read, or none."""
    for pattern in _PATTERNS:
        found = sorted(fnmatch.filter(names, pattern))
        if found and len(found) >= _count(found[0]):
            return found
    return []


def _count(name: str) -> int:
    total = re.search(r"-of-(\d+)", name)
    return int(total[1]) if total else 1


def weight_files(folder: Path) -> list[Path]:
    return [folder / name for name in weight_names([path.name for path in folder.glob("*")])]
