"""Stage 5: the mean over time of each layer of MODEL, for sets of WORKDIR, into parts of OUT/<set>/means."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.files import Shard
from detoxy.models.device import choose_device
from detoxy.models.encoder import Encoder
from detoxy.training.end_to_end import SpeechSets
from detoxy.training.means import write_means


def main(
    model: Path,
    workdir: Path,
    out: Path,
    sets: list[str],
    *,
    cache: Path,
    cache_gb: float,
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    device = choose_device(precision, ngpu)
    encoder, speech = Encoder(model, device), SpeechSets(workdir, cache, cache_gb, device)
    for name in sets:
        write_means(encoder, speech.frames(name, encoder)[1], device, out / name / "parts", shard)


if __name__ == "__main__":
    script(main)
