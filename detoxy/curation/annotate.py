"""Handing clips and their text to annotators."""

import logging
from collections.abc import Sequence
from pathlib import Path

from detoxy.curation.audino import AudinoProject, wanted_labels
from detoxy.curation.categories import CategoryQuestion
from detoxy.curation.clips import cut_clips
from detoxy.curation.folder import Summary, claim, finish, read_summary
from detoxy.curation.label_studio import write_tasks
from detoxy.curation.sheets import write_sheets
from detoxy.errors import UserError

log = logging.getLogger(__name__)


def annotate(
    data: Path,
    out: Path,
    tool: str,
    annotators: Sequence[str],
    url: str | None,
    sentiment: bool,
    categories: Sequence[CategoryQuestion],
    seed: int,
) -> Summary:
    if tool != "label-studio" and not annotators:
        raise UserError("name the annotators, as in --annotators ann,bob,cy")
    if len({name.casefold() for name in annotators}) < len(annotators):
        raise UserError("--annotators has a name twice")
    project = AudinoProject(url) if tool == "audino" else None
    claim(out, "annotate", [data])
    rows, left_out = cut_clips(data, out, seed)
    summary: Summary = {"tool": tool, "clips": len(rows)}
    if categories:
        summary["categories"] = ",".join(name for each in categories for name in each.categories)
    if project:
        if categories:
            log.warning("audino's API cannot add labels; give the project %s", wanted_labels(categories))
        sent = project.upload(rows, annotators, out)
        summary |= {"uploaded": sent, "uploaded_before": len(rows) * len(annotators) - sent}
    elif tool == "sheet":
        write_sheets(rows, annotators, out, [each.name for each in categories] + ["sentiment"] * sentiment)
    else:
        write_tasks(rows, out, url, sentiment, categories)
    return finish(out, "annotate", summary, left_out)


def asked_categories(annotation: Path) -> list[str]:
    """The categories that `annotate` asked for, from the folder that it wrote."""
    if (summary := read_summary(annotation)).get("step") != "annotate":
        raise UserError(f"{annotation} was not made by `detoxy curate annotate`")
    return list(filter(None, summary.get("categories", "").split(",")))
