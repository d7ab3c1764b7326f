"""Stage 1: the text model TEACHER labels the speech and text in SETTINGS, as a set of WORKDIR."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.config.typed import load
from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.curation.lesson_settings import LessonSettings, TextSource
from detoxy.datadir.directory import AUDIO_FILES
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import TAUGHT, Layout
from local.shared.labelled import held_out_audio, with_label_tables
from local.shared.lessons import held_out_files, held_out_sets, teacher_obstacle
from local.shared.speeds import teaching_seconds
from local.shared.weights import weights

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout, teacher = context.layout, context.profile.teacher
    if not teacher.has_lessons:
        return
    model, held_out, out = weights(context, teacher.model), held_out_sets(context), layout.data(TAUGHT)
    speech = [*map(layout.data, teacher.speech), *teacher.data]
    corpora = {
        layout.corpus_text(name, "train"): count
        for name, count in teacher.text.items()
        if name in TEXT_CORPORA
    }
    text = [*map(TextSource, teacher.files), *(TextSource(*each) for each in corpora.items())]
    # A set of `speech` lacks that audio already.
    audio = held_out_audio(context) if teacher.data else []
    yield Step(
        "choose_lessons",
        [model, layout.root, *context.precision],
        inputs=[
            model,
            *held_out_files(held_out),
            *audio,
            *(folder / table for folder in speech for table in (*AUDIO_FILES, "text", "utt2spk", "utt2dur")),
            *(folder / table for folder in corpora for table in ("text", "utt2label")),
            *teacher.files,
        ],
        outputs=[
            layout.lessons_to_voice,
            layout.lesson_counts,
            *(out / each for each in ("wav.scp", "text", "utt2label")),
        ],
        owns=[layout.lesson_counts, *with_label_tables([layout.lessons_to_voice, out])],
        settings=LessonSettings(
            held_out,
            audio,
            speech,
            text,
            sorted(teacher.voices),
            teacher.max_words,
            context.profile.labels.seed,
        ),
        on_demand=True,
        obstacle=teacher_obstacle(context),
        resources=Resources(threads=4, gpu=True),
        cpu_seconds=teaching_seconds(context, sum(teacher.text.values())),
        summaries=[layout.lesson_counts],
    )


def main(settings: Path, teacher: Path, workdir: Path, *, precision: str = "auto", ngpu: int = 0) -> None:
    from detoxy.curation.teacher import choose_lessons, load_teacher
    from detoxy.models.device import choose_device

    chosen = load(LessonSettings, settings)
    scorer = load_teacher(teacher, choose_device(precision, ngpu), chosen.held_out.language)
    choose_lessons(chosen, lambda texts: scorer(texts, "sentences"), scorer.categories, Layout(workdir))


if __name__ == "__main__":
    script(main)
