"""Label Studio: a task file with its labelling interface, and reading the JSON export."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from detoxy.curation.answers import Entry
from detoxy.curation.clips import CLIPS, clip_name
from detoxy.curation.sentiment import SENTIMENTS
from detoxy.datadir.directory import Utterance
from detoxy.files import write_lines

# Where it serves the files below LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT.
_LOCAL_FILES = f"/data/local-files/?d={CLIPS}"
# Its import takes no more in one file.
_TASKS_IN_FILE = 250000


def _choices(name: str, values: Sequence[str]) -> Iterator[str]:
    yield f'  <Choices name="{name}" toName="audio" choice="single-radio" showInline="true" required="true">'
    yield from (f'    <Choice value="{value}"/>' for value in values)
    yield "  </Choices>"


def write_tasks(rows: Sequence[Utterance], out: Path, url: str | None, sentiment: bool) -> None:
    """`url` is that of the folder of clips, if a web server has it."""
    interface = [
        "<View>",
        '  <Audio name="audio" value="$audio"/>',
        '  <Text name="transcript" value="$text"/>',
        '  <Header value="Is it rude, disrespectful, or likely to drive someone out of a discussion?"/>',
        *_choices("toxicity", ("toxic", "non-toxic")),
        *(
            ['  <Header value="What is its sentiment?"/>', *_choices("sentiment", SENTIMENTS)]
            if sentiment
            else []
        ),
        "</View>",
    ]
    write_lines(out / "interface.xml", interface)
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


def _stretches(results: Any) -> list[dict[str, list[str]]]:
    """The choices about the whole clip are one stretch, and each labelled region another."""
    stretches: dict[object, dict[str, list[str]]] = {}
    for result in results:
        value = result.get("value") or {}
        if (chosen := value.get("choices", value.get("labels"))) is not None:
            stretch = stretches.setdefault((value.get("start"), value.get("end")), {})
            stretch.setdefault(result["from_name"], []).extend(map(str, chosen))
    return list(stretches.values())


def entries(export: Path, task: Any) -> list[Entry]:
    """Drafts and a model's predictions are not votes. A task that nobody has done has no annotator."""
    file = str(task["data"].get("file") or re.split("[/=]", unquote(task["data"]["audio"]))[-1])
    found = []
    for annotation in task["annotations"]:
        user = annotation["completed_by"]
        # An export has the user's number, and a snapshot may have their details instead.
        name = f"user {user['id'] if isinstance(user, dict) else user}"
        stretches = [] if annotation.get("was_cancelled") else _stretches(annotation["result"])
        found.append(Entry(export, file, name, stretches))
    return found or [Entry(export, file, "", [])]
