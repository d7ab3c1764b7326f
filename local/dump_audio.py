"""Cut a data directory's audio into archives of 16 kHz mono clips. One task of an array job."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.corpora.corpus import key
from detoxy.datadir.archive import MISSING
from detoxy.files import Shard
from detoxy.preparation.speech import LABELLED
from detoxy.recipe.context import Context
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.workdir import TAUGHT
from local.shared import stamps
from local.shared.amounts import FLAC_GB, WAV_GB, set_hours
from local.shared.labelled import labelled_sets
from local.shared.leaks import leaks
from local.shared.own_inputs import OwnInputs
from local.shared.speeds import READING_SPEED, audio_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    yield from (_step(context, name) for name in (*labelled_sets(context), *context.profile.speech))
    if (teacher := context.profile.teacher).has_lessons:
        step, own = _step(context, TAUGHT), tuple(teacher.data)
        yield replace(
            step,
            # A clip that cannot be read, or could not be said, is listed and left out.
            arguments=[*step.arguments, "--speech"],
            inputs=[*step.inputs, *[context.layout.lesson_checks] * teacher.has_text],
            signature=[stamps.of_files(own), *map(stamps.of_commands, own)],
        )


def _step(context: Context, name: str) -> Step:
    speech = context.profile.speech.get(name)
    data, dump = context.layout.data(name), context.layout.dump(name)
    arguments: list[str | Path] = [data, dump]
    if speech:
        arguments += ["--speech", "--telephone"] if speech.telephone else ["--speech"]
    # utt2dur is not read, but it shows that the sound behind an unchanged wav.scp is new.
    tables = ("wav.scp", "segments", "reco2file_and_channel", "utt2dur")
    gather = {dump / MISSING: dump / "missing", dump / "index": dump / "parts"}
    signature = watch = None
    if context.profile.labels.data and (speech is None or key(speech.corpus) == LABELLED):
        given = OwnInputs.of(context)
        # The usual sets may be drawn from any of their directories. A further set changes none of them.
        signature, watch = given.stamps(
            [given.further[name]] if name in given.further else given.folders.values()
        )
    return Step(
        f"dump_{name}",
        arguments,
        inputs=[data / table for table in tables],
        outputs=list(gather),
        owns=[dump],
        signature=signature,
        watch=watch,
        gather=gather,
        if_empty={dump / "index": f"no clip of {name} could be read; the reasons are in {dump / MISSING}"},
        cpu_seconds=audio_seconds(context, [name]) / READING_SPEED,
        disk_gb=set_hours(context, name) * (FLAC_GB if speech else WAV_GB),
        on_demand=True,
        resources=Resources(memory_gb=2),
    )


def problems(progress: Progress) -> list[str]:
    return list(leaks(progress))


def main(data: Path, dump: Path, *, shard: Shard, speech: bool = False, telephone: bool = False) -> None:
    from detoxy.datadir.dump import dump_audio

    dump_audio(data, dump, shard, speech, telephone)


if __name__ == "__main__":
    script(main)
