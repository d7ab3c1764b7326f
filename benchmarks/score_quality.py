"""How often `detoxy score` is right. docs/default-model.md has the figures.

Each CASE is a data directory with wav.scp and utt2label, a folder of speech, or a table of sentences, which a
synthetic voice reads. A folder is harmless, unless score_sentences/ has a table of labels under its name.
Scores are kept in OUT, and not computed again.
"""

import csv
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import soundfile
from score_common import score, spoken

from detoxy.audio import SAMPLE_RATE
from detoxy.cli.script import script
from detoxy.datadir.directory import read_labels, read_table
from detoxy.evaluation.metrics import auc, macro_f1
from detoxy.evaluation.wer import word_errors
from detoxy.files import read_json, write_json
from detoxy.text.normalise import normalise

LABELS = Path(__file__).with_name("score_sentences")
SWEARING = re.compile(r"fuck|shit|bitch|bastard|damn|\bcrap|\bpiss|\bass(?:holes?)?\b")


def _sentences(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def _scored(case: Path, options: list[str | Path]) -> list[dict[str, Any]]:
    if case.is_dir():
        return score(*options, case / "wav.scp" if (case / "wav.scp").exists() else case).lines
    with tempfile.TemporaryDirectory() as folder:
        for number, samples in enumerate(spoken(row["text"] for row in _sentences(case))):
            soundfile.write(Path(folder, f"{number:05d}.wav"), samples, SAMPLE_RATE)
        return score(*options, folder).lines


def _truth(case: Path, names: list[str]) -> tuple[list[int], list[str]]:
    """The label of each recording, and its words if they are known."""
    if case.is_file():
        return [int(row["label"]) for row in _sentences(case)], [row["text"] for row in _sentences(case)]
    if not (case / "wav.scp").exists():
        if not (table := LABELS / f"{case.name}.tsv").exists():
            return [0] * len(names), []
        labels = {row["file"]: int(row["label"]) for row in _sentences(table)}
        return [labels[Path(name).name] for name in names], []
    labels, texts = read_labels(case), read_table(case / "text") if (case / "text").exists() else {}
    return [labels[name] for name in names], [texts[name] for name in names] if texts else []


def metrics(case: Path, lines: list[dict[str, Any]]) -> dict[str, Any]:
    labels, texts = _truth(case, [line["file"] for line in lines])
    found: dict[str, Any] = {"n": len(lines), "no_speech": sum(not line["segments"] for line in lines)}
    found["review"] = sum(line["verdict"] == "review" for line in lines)
    for name, label in (("harmless", 0), ("toxic", 1)):
        flags = [line["toxic"] for line, each in zip(lines, labels, strict=True) if each == label]
        found |= {name: len(flags), f"{name}_flagged": sum(flags)}
    segments = [each for line in lines for each in line["segments"]]
    found |= {"segments": len(segments), "segments_flagged": sum(each["toxic"] for each in segments)}
    heard = [(each, len(SWEARING.findall(normalise(each.get("text", ""))))) for each in segments]
    found["swear_words_heard"] = sum(count for _, count in heard)
    found["with_profanity"] = sum(count for each, count in heard if "profanity" in each.get("detected", []))
    if any(labels):
        found["macro_f1"] = macro_f1(labels, [line["toxic"] for line in lines])
        found["auc"] = auc(labels, [line["score"] for line in lines])
    hypotheses = {
        str(at): " ".join(each.get("text", "") for each in line["segments"]) for at, line in enumerate(lines)
    }
    if texts and any(words.strip() for words in hypotheses.values()):
        references = dict(zip(hypotheses, texts, strict=True))
        kept = [
            word in normalise(hypotheses[at])
            for at in references
            for word in SWEARING.findall(normalise(references[at]))
        ]
        found |= {
            "wer": word_errors(references, hypotheses).rate,
            "swear_words": len(kept),
            "swear_words_kept": sum(kept),
        }
    return found


def main(out: Path, case: list[Path], *, model: Path | None = None) -> None:
    for each in case:
        if not (kept := out / f"{model.name + '-' if model else ''}{each.stem}.json").exists():
            write_json(kept, _scored(each, ["--model", model] if model else []))
        print(json.dumps({"case": each.name} | metrics(each, read_json(kept))), flush=True)


if __name__ == "__main__":
    script(main)
