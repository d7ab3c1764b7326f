"""audino, version 1: uploading clips for each annotator, and reading a project's export."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from detoxy.curation.answers import ExportEntry
from detoxy.curation.categories import CHECKLIST, CategoryQuestion
from detoxy.curation.clips import CLIPS, clip_name
from detoxy.curation.folder import digest
from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError
from detoxy.progress import progress

KEY = "AUDINO_API_KEY"
_TIMEOUT_SECONDS = 120


class AudinoProject:
    """The project that the key in the environment belongs to."""

    def __init__(self, url: str | None) -> None:
        if "@" in (url or "") or not (url or "").startswith(("http://", "https://")):
            raise UserError("audino needs --url, such as https://audino.example.org, with no password in it")
        self.url, self._key = (url or "").rstrip("/").removesuffix("/api"), os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable() and self._key):
            raise UserError(f"set {KEY} to the project's API key, which audino's admin page shows")

    def upload(self, rows: Sequence[Utterance], annotators: Sequence[str], out: Path) -> int:
        """Send each clip for each annotator who lacks it, and give how many that was.

        audino takes a file twice without a word, so only our own record can say what it has.
        """
        import urllib3

        record = out / f"uploaded_{digest(self.url, self._key)}.tsv"
        done = set(record.read_text("utf-8").splitlines()) if record.exists() else set()
        due = [(row, name) for row in rows for name in annotators if f"{row.id}\t{name}" not in done]
        # A second try could upload a clip twice, and a redirect could take the key elsewhere.
        pool = urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS)
        with pool, record.open("a", encoding="utf-8", buffering=1) as stream:
            for sent, (row, name) in enumerate(progress(due, "uploading", in_logs=False)):
                file = clip_name(row.id)
                # No segmentation is sent: audino would list the clip as annotated.
                fields: dict[str, Any] = {
                    "username": name,
                    "reference_transcription": row.text or "",
                    "audio_file": (file, (out / CLIPS / file).read_bytes(), "audio/wav"),
                }
                try:
                    answer = pool.request(
                        "POST", f"{self.url}/api/data", fields=fields, headers={"Authorization": self._key}
                    )
                    fault = None if answer.status == 201 else _refusal(answer.status, answer.data)
                except urllib3.exceptions.HTTPError as error:
                    fault = f"did not answer ({error})"
                if fault:
                    raise UserError(
                        f"{urlsplit(self.url).netloc} {fault.replace(self._key, KEY)}, at {file} for {name}; "
                        f"{len(due) - sent} uploads are left, and the same command resumes"
                    )
                stream.write(f"{row.id}\t{name}\n")
        return len(due)


def wanted_labels(categories: Sequence[CategoryQuestion]) -> str:
    """The labels that an administrator has to add to the project."""
    labels = [
        f"a select label {each.name} ({', '.join(each.classes)})" for each in categories if each.classes
    ]
    if boxes := [each.name for each in categories if not each.classes]:
        labels.insert(0, f"a multiselect label {CHECKLIST} ({', '.join(boxes)})")
    return " and ".join(labels)


def _refusal(status: int, body: bytes) -> str:
    message = "is it audino 1, and is this its exact address?"
    with suppress(ValueError, KeyError, TypeError):
        message = " ".join(str(json.loads(body)["message"]).split())[:200]
    return f"answered {status} ({message})"


def _values(chosen: Any) -> list[str]:
    """A single choice is an object, and a multiple choice a list of them."""
    return [str(each["value"]) for each in (chosen if isinstance(chosen, list) else [chosen]) if each]


def entries(export: Path, recording: Any) -> list[ExportEntry]:
    stretches = [
        {name: _values(label["values"]) for name, label in (segment.get("annotations") or {}).items()}
        for segment in recording.get("segmentations") or []
    ]
    return [
        ExportEntry(
            export,
            recording["original_filename"].strip(),
            recording["assigned_user"]["username"].strip(),
            stretches,
        )
    ]
