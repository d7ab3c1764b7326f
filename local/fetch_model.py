"""Stage 0: download a published model to the Hugging Face cache, and link OUT to it."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.files import atomic
from detoxy.models.hub import locate


def main(name: str, out: Path) -> None:
    with atomic(out) as scratch:
        scratch.symlink_to(locate(name).resolve())


if __name__ == "__main__":
    script(main)
