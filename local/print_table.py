"""Stage 6: print the table of results. This is no job: run.sh's own process does it, every time."""

import json
from pathlib import Path

from detoxy import evaluation, report
from detoxy.config.typed import plain
from detoxy.files import read_json, write_json
from detoxy.recipe.run import Progress
from local.shared.results import table_contents

REVISION = 1


def show(progress: Progress) -> None:
    layout, contents = progress.context.layout, table_contents(progress, finished_only=True)
    if not contents.rows:
        return
    # Its intervals take seconds on a large set, so it is kept while its scores and its code stay the same.
    code = (Path(folder) for package in (evaluation, report) for folder in package.__path__)
    key = json.dumps([plain(contents), *map(progress.records.digest, [*contents.table_files(layout), *code])])
    kept = layout.table
    if not (kept.exists() and read_json(kept)["key"] == key):
        from detoxy.report.summary import summarise
        from detoxy.report.tables import markdown

        write_json(kept, {"key": key, "lines": list(markdown(summarise(contents, layout.root)))})
    print("", *read_json(kept)["lines"], "", sep="\n")
