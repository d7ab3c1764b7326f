"""Stage 0: download a published model to the Hugging Face cache, and link to its files from OUT."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.models.hub import link_model


def main(name: str, out: Path) -> None:
    link_model(name, out)


if __name__ == "__main__":
    script(main)
