"""Stage 4: the word error rate of ASR/<set>/text against DATA/<set>/text, into ASR/wer.tsv."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.datadir.directory import read_table
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import scored_sets
from local.shared.speeds import table_seconds
from local.shared.systems import asked_by

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout, sets = context.layout, scored_sets(context)
    for domain in context.profile.asr:
        name = f"asr_{domain}"
        cascades = (each for text in context.profile.text for each in asked_by(context, f"{domain}_{text}"))
        yield Step(
            f"wer_{layout.name(name)}",
            [layout.data_root, layout.exp(name), *sets, *context.language],
            inputs=[
                *(layout.hypotheses(name, each) for each in sets),
                *(layout.data(each) / "text" for each in sets),
            ],
            outputs=[layout.word_errors(name)],
            systems=[name, *cascades],
            experiment=name,
            resources=Resources(memory_gb=1),
            cpu_seconds=table_seconds(context),
            summaries=[layout.word_errors(name)],
        )


def main(data: Path, asr: Path, sets: list[str], *, language: str = "en") -> None:
    from detoxy.evaluation.wer import word_errors, write_word_errors

    errors = {}
    for name in sets:
        references = read_table(data / name / "text") if (data / name / "text").exists() else {}
        errors[name] = word_errors(references, read_table(asr / name / "text"), language)
    write_word_errors(asr / "wer.tsv", errors)


if __name__ == "__main__":
    script(main)
