"""Stage 7: write results.json and RESULTS.md for the rows that SETTINGS lists."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.files import write_json, write_lines
from detoxy.report.contents import Contents
from detoxy.report.results import collect
from detoxy.report.tables import markdown


def main(settings: Path, workdir: Path, out: Path) -> None:
    results = collect(load(Contents, settings), workdir)
    write_json(out / "results.json", results)
    write_lines(out / "RESULTS.md", ["# Results", "", *markdown(results)])


if __name__ == "__main__":
    script(main)
