"""Stage 4: greedy decoding of DUMP/<set>, into parts of OUT/<set>/text."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.detection.transcribe import transcribe_set
from detoxy.files import Shard
from detoxy.models.asr import load_recogniser
from detoxy.models.device import choose_device


def main(
    model: Path,
    dump: Path,
    out: Path,
    sets: list[str],
    *,
    language: str = "en",
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    recogniser = load_recogniser(model, choose_device(precision, ngpu), language)
    for name in sets:
        transcribe_set(recogniser, dump / name, out / name / "parts", shard)


if __name__ == "__main__":
    script(main)
