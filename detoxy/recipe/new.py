"""`detoxy new`: a recipe folder for another data set."""

import json
import os
import shlex
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.errors import UserError
from detoxy.files import atomic

PROFILE = "own"

_RUN = """\
#!/usr/bin/env bash
# A DeToxy recipe on your own data.
set -euo pipefail
here=$(cd "$(dirname "${{BASH_SOURCE[0]}}")" && pwd -P)

# The options, and stages 0 to 8.
. {top} --recipe "$here" --profile {profile} "$@"

# Your own stages follow, with their scripts in local/. Lines that belong in one of stages 0 to 7 go
# in a file such as after_stage_2.sh, beside this one. See docs/adapting.md.
#
# if stage 9 "My analysis"; then
#     steps "$train_cmd" local/analyse.py
# fi
"""

_SETTINGS = """\
# Published base models, trained further on your data. docs/configuration.md lists what a profile can say.
extends: voiced
# For another language, name models that know it too: those of `voiced` are English.
language: en

labels:
  # A folder with the Kaldi directories train, dev and test; or one directory, or a table of clips, which
  # is split by speaker. The path is relative to this file.
  data: {data}
  # Your recordings, in place of the synthetic voices of the profile that this one extends.
  audio: corpora
{columns}"""

_TEXT_SETTINGS = """\
# Your data has no audio, so these are text models. docs/configuration.md lists what a profile can say.
# For another language, name models that know it too: these are English.
language: en

labels:
  # A folder with the Kaldi directories train, dev and test; or one directory, or a table, which is split
  # for you. The path is relative to this file.
  data: {data}
{columns}
text:
  db: {{config: classifier/bert.yaml, train: labelled}}
  tox: {{config: classifier/toxicity.yaml}}
"""


def new_recipe(
    folder: Path, data: Path | None = None, columns: Mapping[str, list[str]] | None = None, audio: bool = True
) -> Path:
    """Write run.sh, db.sh, local/ and a profile, and give the folder where that expects the data.

    `columns` has further keys of the profile's `labels`. With no `audio`, the profile has only text models.
    """
    if not (ROOT / "run.sh").exists():
        raise UserError("a recipe needs a clone of the DeToxy repository; run `. ./path.sh` in one first")
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file; expected the name of a new folder")
    for name in ("run.sh", "db.sh", "profiles"):
        if os.path.lexists(folder / name):
            raise UserError(f"{folder} already has {name}; name a new folder")
    home, data = folder.resolve(), data or folder / "data"
    # Relative names let the clone move, and let the recipe be committed.
    if home.is_relative_to(ROOT):
        top = f'"$here/{os.path.relpath(ROOT / "run.sh", home)}"'
    else:
        top = shlex.quote(str(ROOT / "run.sh"))
    place = data.resolve()
    written = os.path.relpath(place, home / "profiles") if place.is_relative_to(home) else str(place)
    with atomic(home / "profiles") as profiles:
        profiles.mkdir()
        quoted = partial(json.dumps, ensure_ascii=False)
        keys = "".join(f"  {key}: {quoted(names)}\n" for key, names in (columns or {}).items() if names)
        text = (_SETTINGS if audio else _TEXT_SETTINGS).format(data=quoted(written), columns=keys)
        (profiles / f"{PROFILE}.yaml").write_text(text, "utf-8")
    (home / "local").mkdir(exist_ok=True)
    shutil.copyfile(SHIPPED.parent / "db.sh", home / "db.sh")
    with atomic(home / "run.sh") as script:
        script.write_text(_RUN.format(top=top, profile=PROFILE), "utf-8")
        script.chmod(0o755)
    return data
