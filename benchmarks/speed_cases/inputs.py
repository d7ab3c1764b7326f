"""The clips and sentences that every case works on."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.datadir.dump import dump_audio
from detoxy.files import Shard, gather_parts

WAV2VEC = "facebook/wav2vec2-base-960h"
BERT = "google-bert/bert-base-uncased"
LAYER, CLIPS_IN_BATCH, TEXTS_IN_BATCH = 9, 8, 32
TRAIN_EPOCHS, FROZEN_EPOCHS = 5, 20


@dataclass(frozen=True)
class Inputs:
    # A work folder with the sets train and dev, as audio and as text.
    work: Path
    to_decode: list[Path]
    mp3: list[Path]


@dataclass
class Timing:
    seconds: float = 0.0
    peak_gb: float = 0.0
    process_seconds: float = 0.0
    texts: list[str] | None = None
    # For `pretrain` and `ctc`: the audio that was learnt from, its arithmetic, and the first epoch's time.
    audio_seconds: float = 0.0
    gflop: float = 0.0
    first_epoch_seconds: float = 0.0

    @contextmanager
    def clock(self, times: int = 1) -> Iterator[None]:
        """Time the block, as if it ran `times` times."""
        import torch

        started = time.perf_counter()
        yield
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.seconds += (time.perf_counter() - started) * times


def sample(files: list[Path], count: int) -> list[Path]:
    return sorted(random.Random(0).sample(files, min(count, len(files))))


def dump(work: Path, name: str, files: list[Path]) -> None:
    """Stages 1 and 2 for a set. Its labels are made up, which makes no difference to speed."""
    rows = (
        Utterance(f"u{at:06d}", "u", label=at % 2, source=Source(str(file))) for at, file in enumerate(files)
    )
    write_directory(work / "data" / name, rows)
    dump_audio(work / "data" / name, work / "dump" / name, Shard())
    gather_parts(work / "dump" / name / "parts", work / "dump" / name / "index")


def write_sets(work: Path, clips: list[Path], texts: list[tuple[str, int]]) -> None:
    """The trainer wants a dev set, which the baselines are spared. It is as small as it can be."""
    for name, files, rows in (("train", clips, texts), ("dev", clips[:1], texts[:1])):
        dump(work, name, files)
        utterances = (Utterance(f"u{at:06d}", "u", text, label) for at, (text, label) in enumerate(rows))
        write_directory(work / "data" / "text" / name, utterances)


def transcripts(folder: Path) -> dict[str, str]:
    """By the stem of the audio file, from whichever of LibriSpeech, Common Voice and LJ Speech are there."""
    found: dict[str, str] = {}
    for path in folder.rglob("*.trans.txt"):
        found |= {line.split()[0]: line.partition(" ")[2] for line in path.read_text("utf-8").splitlines()}
    for path in folder.rglob("metadata.csv"):
        found |= {line.split("|")[0]: line.split("|")[-1] for line in path.read_text("utf-8").splitlines()}
    for path in folder.rglob("validated.tsv"):
        header, *rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
        found |= {Path(row[header.index("path")]).stem: row[header.index("sentence")] for row in rows}
    return found
