"""Stage 4: the word error rate of ASR/<set>/text against DATA/<set>/text, into ASR/wer.tsv."""

from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.directory import read_table
from detoxy.evaluation.wer import word_errors, write_word_errors


def main(data: Path, asr: Path, sets: list[str], *, language: str = "en") -> None:
    errors = {}
    for name in sets:
        references = read_table(data / name / "text") if (data / name / "text").exists() else {}
        errors[name] = word_errors(references, read_table(asr / name / "text"), language)
    write_word_errors(asr / "wer.tsv", errors)


if __name__ == "__main__":
    script(main)
