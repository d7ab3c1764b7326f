"""Stage 7: write results.json, RESULTS.md, results.tex and report.html for the rows that SETTINGS lists."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.report.contents import Contents
from detoxy.report.writing import write_report


def main(settings: Path, workdir: Path, out: Path) -> None:
    write_report(load(Contents, settings), workdir, out)


if __name__ == "__main__":
    script(main)
