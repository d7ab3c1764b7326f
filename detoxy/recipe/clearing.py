"""Making way for a stale step to run again, without deleting anything that it did not write."""

import logging
import re

from detoxy.datadir.directory import FILES
from detoxy.files import move_aside, remove
from detoxy.recipe.step import Step

log = logging.getLogger(__name__)

# What steps write in their folders, beside their outputs. A file that this misses is merely moved aside.
_TABLES = (*FILES, "utt2reason", "unscored", "left_out.tsv", "missing.tsv", "categories", "spans")
_WRITTEN = re.compile(
    "|".join(map(re.escape, _TABLES))
    + r"|[0-9a-f]{16}\.mp3|(\w+/)?([0-9]{6}(-[0-9a-f]{12})?\.(part|ark)|\..+\.partial)"
    + r"|(macro_f1|precision_recall|calibration|f1_against_wer)(_unseen)?\.(pdf|png)"
    + r"|((categories|learning)(_[0-9]+)?|(by|probe)_[^/]+)\.(pdf|png)"
)


def clear(step: Step) -> None:
    for path in step.owned:
        if not path.exists():
            remove(path)
        elif step.precious:
            log.info("%s is out of date and was moved to %s", path.name, move_aside(path))
        elif path.is_symlink() or path.is_file():
            path.unlink()
        else:
            # A folder sorts before what it holds.
            for each in [*sorted(path.rglob("*"), reverse=True), path]:
                name = str(each.relative_to(path))
                if each.is_dir() and not each.is_symlink():
                    if not any(each.iterdir()):
                        each.rmdir()
                elif each.is_symlink() or each in step.outputs or _WRITTEN.fullmatch(name):
                    each.unlink()
            if path.exists():
                log.info("%s had files that the recipe did not write; they are in %s", path, move_aside(path))
