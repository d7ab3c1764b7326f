"""Stage 2: archives of 16 kHz clips for every set, degraded copies, and fbank features."""

from dataclasses import replace
from pathlib import Path

from detoxy.config.schema import Resources, Speech
from detoxy.corpora.corpus import key
from detoxy.datadir.archive import MISSING
from detoxy.datadir.copies import AUGMENTED, CONDITIONS, KINDS
from detoxy.datadir.split import main_test
from detoxy.preparation.speech import LABELLED
from detoxy.recipe.amounts import labelled_hours, labelled_rows, speech_hours
from detoxy.recipe.context import Context
from detoxy.recipe.own_inputs import OwnInputs
from detoxy.recipe.step import Step

_LIGHT = Resources(memory_gb=2)
# Gigabytes for an hour of sound. FLAC keeps speech in a little over half the space.
_WAV, _FLAC, _FBANK = 0.1152, 0.065, 0.1152


def dump_steps(context: Context, labelled_sets: list[str]) -> list[Step]:
    return [
        *(_dump(context, name, None) for name in labelled_sets),
        *(_dump(context, name, speech) for name, speech in context.profile.speech.items()),
        *(_fbank(context, name, labelled_hours(context, name)) for name in labelled_sets),
        *_augmented(context),
        *_under_conditions(context, main_test(labelled_sets)),
    ]


def _copies(context: Context, name: str, script: str, source: str, hours: float) -> Step:
    dump, out = context.layout.dump(source), context.layout.dump(name)
    return Step(
        name=f"dump_{name}",
        stage=2,
        script=script,
        arguments=[dump, out, "--seed", context.profile.labels.seed],
        inputs=[dump / "index"],
        outputs=[out / "index"],
        owns=[out],
        gather={out / "index": out / "parts"},
        disk_gb=hours * _WAV,
        resources=_LIGHT,
    )


def _augmented(context: Context) -> list[Step]:
    config = context.profile.augment
    hours = labelled_hours(context, "train") * config.copies
    step = _copies(context, AUGMENTED, "augment", "train", hours)
    obstacle = None if config.effects else "augment.effects is empty; name an effect, or turn `augment` off"
    return [replace(step, settings=config, obstacle=obstacle), _fbank(context, AUGMENTED, hours)]


def _under_conditions(context: Context, test: str) -> list[Step]:
    rows, data = context.profile.robustness.rows, context.layout.data(test)
    hours = labelled_hours(context, test) * len(KINDS) * rows / max(labelled_rows(context, test), rows)
    step = _copies(context, CONDITIONS, "degrade", test, hours)
    return [
        replace(step, arguments=[data, rows, *step.arguments], inputs=[*step.inputs, data / "utt2label"]),
        _fbank(context, CONDITIONS, hours),
    ]


def _dump(context: Context, name: str, speech: Speech | None) -> Step:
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
        # The usual sets may be dealt from any of their directories. A further set changes none of them.
        signature, watch = given.stamps(
            [given.further[name]] if name in given.further else given.folders.values()
        )
    return Step(
        name=f"dump_{name}",
        stage=2,
        script="dump_audio",
        arguments=arguments,
        inputs=[data / table for table in tables],
        outputs=list(gather),
        owns=[dump],
        signature=signature,
        watch=watch,
        gather=gather,
        if_empty={dump / "index": f"no clip of {name} could be read; the reasons are in {dump / MISSING}"},
        disk_gb=speech_hours(context, speech) * _FLAC if speech else labelled_hours(context, name) * _WAV,
        resources=_LIGHT,
    )


def _fbank(context: Context, name: str, hours: float) -> Step:
    data, dump, conf = context.layout.data(name), context.layout.dump(name), context.conf / "fbank.conf"
    return Step(
        name=f"fbank_{name}",
        stage=2,
        script="compute_fbank",
        arguments=[dump, data],
        options=["--conf", conf],
        inputs=[dump / "index", conf],
        outputs=[data / "feats.scp"],
        owns=[data / "feats.scp", data / "fbank"],
        gather={data / "feats.scp": data / "fbank"},
        disk_gb=hours * _FBANK,
        resources=_LIGHT,
    )
