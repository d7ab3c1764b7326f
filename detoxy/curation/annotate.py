"""Handing clips and their text to annotators."""

from collections.abc import Sequence
from pathlib import Path

from detoxy.curation.audino import AudinoProject
from detoxy.curation.clips import cut_clips
from detoxy.curation.folder import Summary, claim, finish
from detoxy.curation.label_studio import write_tasks
from detoxy.curation.sheets import write_sheets
from detoxy.errors import UserError


def annotate(
    data: Path, out: Path, tool: str, annotators: Sequence[str], url: str | None, sentiment: bool, seed: int
) -> Summary:
    if tool != "label-studio" and not annotators:
        raise UserError("name the annotators, as in --annotators ann,bob,cy")
    if len({name.casefold() for name in annotators}) < len(annotators):
        raise UserError("--annotators has a name twice")
    project = AudinoProject(url) if tool == "audino" else None
    claim(out, "annotate", [data])
    rows, left_out = cut_clips(data, out, seed)
    summary: Summary = {"tool": tool, "clips": len(rows)}
    if project:
        sent = project.upload(rows, annotators, out)
        summary |= {"uploaded": sent, "uploaded_before": len(rows) * len(annotators) - sent}
    elif tool == "sheet":
        write_sheets(rows, annotators, out, sentiment)
    else:
        write_tasks(rows, out, url, sentiment)
    return finish(out, "annotate", summary, left_out)
