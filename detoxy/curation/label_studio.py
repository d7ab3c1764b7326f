"""Label Studio: a task file with its labelling interface, and reading the JSON export."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from detoxy.curation.answers import ExportEntry, Stretch
from detoxy.curation.categories import CHECKLIST, CategoryQuestion
from detoxy.curation.clips import CLIPS, clip_name
from detoxy.curation.sentiment import SENTIMENTS
from detoxy.datadir.directory import Utterance
from detoxy.files import write_lines

# Where it serves the files below LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT.
_LOCAL_FILES = f"/data/local-files/?d={CLIPS}"
# Its import takes no more in one file.
_TASKS_IN_FILE = 250000


def _choices(name: str, question: str, values: Sequence[str], several: bool = False) -> Iterator[str]:
    kind, required = ("multiple", "false") if several else ("single-radio", "true")
    yield f'  <Header value="{question}"/>'
    yield f'  <Choices name="{name}" toName="audio" choice="{kind}" showInline="true" required="{required}">'
    yield from (f'    <Choice value="{value}"/>' for value in values)
    yield "  </Choices>"


def _interface(sentiment: bool, categories: Sequence[CategoryQuestion]) -> Iterator[str]:
    yield "<View>"
    yield '  <Audio name="audio" value="$audio"/>'
    yield '  <Text name="transcript" value="$text"/>'
    question = "Is it rude, disrespectful, or likely to drive someone out of a discussion?"
    yield from _choices("toxicity", question, ("toxic", "non-toxic"))
    if boxes := [each.name for each in categories if not each.classes]:
        yield from _choices(CHECKLIST, "Which of these apply, if any?", boxes, several=True)
    for each in categories:
        if each.classes:
            yield from _choices(each.name, f"What is its {each.name.replace('_', ' ')}?", each.classes)
    if sentiment:
        yield from _choices("sentiment", "What is its sentiment?", SENTIMENTS)
    yield "</View>"


def write_tasks(
    rows: Sequence[Utterance],
    out: Path,
    url: str | None,
    sentiment: bool,
    categories: Sequence[CategoryQuestion],
) -> None:
    """`url` is that of the folder of clips, if a web server has it."""
    write_lines(out / "interface.xml", _interface(sentiment, categories))
    for old in out.glob("tasks.*.json"):
        old.unlink()
    for number, start in enumerate(range(0, len(rows), _TASKS_IN_FILE), 1):
        tasks = [
            {
                "data": {
                    "file": file,
                    "audio": f"{(url or _LOCAL_FILES).rstrip('/')}/{file}",
                    "text": row.text or "",
                }
            }
            for row in rows[start : start + _TASKS_IN_FILE]
            for file in [clip_name(row.id)]
        ]
        write_lines(out / f"tasks.{number}.json", [json.dumps(tasks)])


def _stretches(results: Any) -> list[Stretch]:
    """The choices about the whole clip are one stretch, and each labelled region another."""
    stretches: dict[object, Stretch] = {}
    for result in results:
        value = result.get("value") or {}
        if (chosen := value.get("choices", value.get("labels"))) is not None:
            stretch = stretches.setdefault((value.get("start"), value.get("end")), {})
            stretch.setdefault(result["from_name"], []).extend(map(str, chosen))
    return list(stretches.values())


def entries(export: Path, task: Any) -> list[ExportEntry]:
    """Drafts and a model's predictions are not votes. A task that nobody has done has no annotator."""
    file = str(task["data"].get("file") or re.split("[/=]", unquote(task["data"]["audio"]))[-1])
    found = []
    for annotation in task["annotations"]:
        user = annotation["completed_by"]
        # An export has the user's number, and a snapshot may have their details instead.
        name = f"user {user['id'] if isinstance(user, dict) else user}"
        stretches = [] if annotation.get("was_cancelled") else _stretches(annotation["result"])
        found.append(ExportEntry(export, file, name, stretches))
    return found or [ExportEntry(export, file, "", [])]
