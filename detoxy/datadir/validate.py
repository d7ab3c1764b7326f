"""`detoxy validate`: every fault of a data directory, with its file and line."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from detoxy.audio.decode import measure
from detoxy.audio.source import Source
from detoxy.datadir.categories import LABELS, parse_category_labels
from detoxy.datadir.directory import label_tables, length_fault, source_of
from detoxy.datadir.features import read_matrix
from detoxy.datadir.tables import entries, parse_channel, parse_location, parse_segment, parse_word
from detoxy.errors import UserError
from detoxy.progress import progress
from detoxy.text.table import parse_seconds, parse_share

# Times are often rounded to the second, so a span may pass the end of its recording by that much.
LONGEST_OVERSHOOT = 1.001
_DURATION_TOLERANCE = 0.1
_BY_UTTERANCE = ("segments", "text", "utt2label", "utt2dur", "utt2corpus", "feats.scp")


@dataclass(frozen=True)
class Finding:
    file: str
    line: int | None
    problem: str

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.problem}"


@dataclass
class Validation:
    utterances: int = 0
    faults: list[Finding] = field(default_factory=list)
    # What is worth knowing but stops neither Kaldi nor the recipe.
    warnings: list[Finding] = field(default_factory=list)


def overshoot(source: Source, duration: float) -> float:
    """How far a span of which `duration` could be decoded runs past the end of its recording."""
    return 0.0 if source.end is None else round(source.end - source.start - duration, 3)


def validate(folder: Path) -> Validation:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    if not (folder / "utt2spk").exists():
        inner = ", ".join(sorted(path.parent.name for path in folder.glob("*/utt2spk")))
        hint = f"; validate each of its folders ({inner})" if inner else ""
        raise UserError(f"{folder} has no utt2spk, and so is not a data directory{hint}")
    return _Check(folder).run()


class _Check:
    def __init__(self, folder: Path) -> None:
        self.folder, self.verdict = folder, Validation()
        # For each file that exists: every key's line, and the values that could be parsed.
        self.lines: dict[str, dict[str, int]] = {}
        self.values: dict[str, dict[str, Any]] = defaultdict(dict)

    def run(self) -> Validation:
        parsers: dict[str, Callable[[str], Any]] = {
            "utt2spk": parse_word,
            "spk2utt": str.split,
            "wav.scp": partial(parse_location, self.folder),
            "segments": parse_segment,
            "reco2file_and_channel": parse_channel,
            "text": str,
            "utt2label": parse_share,
            "utt2dur": parse_seconds,
            "utt2corpus": str,
            "feats.scp": str,
            **{path.name: str for path in label_tables(self.folder)},
            LABELS: parse_category_labels,
        }
        for name, parse in parsers.items():
            if (self.folder / name).exists():
                self._read(name, parse)
        if not self.lines.get("utt2spk"):
            self._fault("utt2spk", None, "lists no utterance")
            return self.verdict
        self.verdict.utterances = len(self.lines["utt2spk"])
        self._coverage()
        self._further_labels()
        self._speakers()
        self._audio()
        self._features()
        return self.verdict

    def _finding(self, name: str, key: str | None, problem: str) -> Finding:
        return Finding(str(self.folder / name), None if key is None else self.lines[name][key], problem)

    def _fault(self, name: str, key: str | None, problem: str) -> None:
        self.verdict.faults.append(self._finding(name, key, problem))

    def _warn(self, name: str, key: str | None, problem: str) -> None:
        self.verdict.warnings.append(self._finding(name, key, problem))

    def _read(self, name: str, parse: Callable[[str], Any]) -> None:
        lines = self.lines[name] = {}
        for number, key, value in entries(self.folder / name):
            if key in lines:
                problem = f"{key} is also on line {lines[key]}"
                self.verdict.faults.append(Finding(str(self.folder / name), number, problem))
                continue
            lines[key] = number
            try:
                self.values[name][key] = parse(value)
            except ValueError as error:
                self._fault(name, key, str(error))
        if late := next((key for before, key in pairwise(lines) if key < before), None):
            self._fault(name, late, f"{late} is out of order; sort the file with LC_ALL=C sort")

    def _coverage(self) -> None:
        utterances = self.lines["utt2spk"]
        for name in (*_BY_UTTERANCE, *([] if "segments" in self.lines else ["wav.scp"])):
            if name in self.lines:
                self._among(name, self.lines[name], "utt2spk")
                self._among("utt2spk", utterances, name)
        if "wav.scp" not in self.lines:
            if "segments" in self.lines or not self.lines.keys() & {"text", "feats.scp"}:
                self._fault("wav.scp", None, "does not exist")
            else:
                self._warn("wav.scp", None, "does not exist, so only text systems can use this directory")
        elif "reco2file_and_channel" in self.lines:
            self._among("reco2file_and_channel", self.lines["reco2file_and_channel"], "wav.scp")
        if "utt2label" not in self.lines:
            self._warn("utt2label", None, "does not exist; a classifier needs a label for each utterance")

    def _further_labels(self) -> None:
        """An utterance may lack a category or an attribute, but each line must be somebody's."""
        speakers = set(self.values["utt2spk"].values())
        for name in (path.name for path in label_tables(self.folder)):
            known = speakers if name.startswith("spk2") else self.lines["utt2spk"]
            for key in self.lines[name]:
                if key not in known:
                    # A table of attributes may well be that of the whole corpus.
                    (self._fault if name == LABELS else self._warn)(name, key, f"{key} is not in utt2spk")
        spellings: dict[str, str] = {}
        for key, categories in self.values[LABELS].items():
            for name in categories:
                if (first := spellings.setdefault(name.casefold(), name)) != name:
                    self._fault(LABELS, key, f"{name} is {first} above; spell a category in one way")

    def _among(self, name: str, keys: Mapping[str, int], other: str) -> None:
        for key in keys:
            if key not in self.lines[other]:
                self._fault(name, key, f"{key} is not in {other}")

    def _speakers(self) -> None:
        speakers = self.values["utt2spk"]
        ordered = pairwise(sorted(speakers))
        if late := next((key for before, key in ordered if speakers[key] < speakers[before]), None):
            advice = "Kaldi needs that, so start each id with its speaker and a hyphen"
            self._fault("utt2spk", late, f"{late} does not sort as its speaker does; {advice}")
        if "spk2utt" not in self.lines:
            self._warn("spk2utt", None, "does not exist; the recipe can do without it, but Kaldi cannot")
            return
        listed = set()
        for speaker, keys in self.values["spk2utt"].items():
            for key in keys:
                if key in listed:
                    self._fault("spk2utt", speaker, f"{key} is listed twice")
                elif speakers.get(key) != speaker:
                    self._fault("spk2utt", speaker, f"{key} does not have the speaker {speaker} in utt2spk")
                listed.add(key)
        for key in speakers:
            if key not in listed:
                self._fault("utt2spk", key, f"{key} is not in spk2utt")

    def _audio(self) -> None:
        if "wav.scp" not in self.lines:
            return
        recordings = self.values["wav.scp"]
        cut = "segments" in self.lines
        segments = self.values["segments"] if cut else {key: (key, 0.0, None) for key in recordings}
        broken = set()
        # By recording, so that a command runs once for all its segments.
        for key in progress(sorted(segments, key=segments.__getitem__), "decoding", in_logs=False):
            recording = segments[key][0]
            if recording not in self.lines["wav.scp"]:
                self._fault("segments", key, f"the recording {recording} is not in wav.scp")
            source = source_of(segments[key], recordings, self.values["reco2file_and_channel"])
            if source is None or recording in broken:
                continue
            try:
                duration = measure(source)
            except UserError as error:
                if cut and _opens(source):
                    self._fault("segments", key, str(error))
                else:
                    broken.add(recording)
                    self._fault("wav.scp", recording, str(error))
            else:
                self._length("segments" if cut else "wav.scp", key, source, duration)

    def _length(self, name: str, key: str, source: Source, duration: float) -> None:
        past = overshoot(source, duration)
        if past > _DURATION_TOLERANCE:
            note = self._fault if past > LONGEST_OVERSHOOT else self._warn
            note(name, key, f"{key} ends {past:g} s after its recording does")
        elif abs((stated := self.values["utt2dur"].get(key, duration)) - duration) > _DURATION_TOLERANCE:
            self._warn("utt2dur", key, f"{key} lasts {duration:g} s, not {stated:g} s")
        if fault := length_fault(duration):
            (self._fault if "utt2label" in self.lines else self._warn)(name, key, f"{key}: {fault}")

    def _features(self) -> None:
        if "feats.scp" not in self.lines:
            return
        width = None
        for key, place in self.values["feats.scp"].items():
            try:
                bins = read_matrix(self.folder, place).shape[1]
            except ValueError as error:
                self._fault("feats.scp", key, str(error))
                continue
            if bins != (width := width or bins):
                self._fault("feats.scp", key, f"{key} has {bins} columns, and those above have {width}")


def _opens(source: Source) -> bool:
    """Whether the start of the recording can be read, in which case the fault is the span's."""
    try:
        measure(Source(source.location, 0.0, 1.0, source.channel, source.is_command))
    except UserError:
        return False
    return True
