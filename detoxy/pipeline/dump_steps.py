"""Stage 2: archives of 16 kHz clips for every set, and fbank features for the labelled ones."""

from pathlib import Path

from detoxy.config.schema import Resources, Speech
from detoxy.corpora.corpus import key
from detoxy.corpora.own import audio_stamp
from detoxy.pipeline.context import Context
from detoxy.pipeline.step import Step

_LIGHT = Resources(memory_gb=2)
# Gigabytes for an hour of sound. FLAC keeps speech in a little over half the space.
_WAV, _FLAC, _FBANK = 0.1152, 0.065, 0.1152
# Rough hours, for --dry-run before stage 1 has counted them. The labelled sets are DeToxy-B's.
_LABELLED_HOURS = {"train": 15, "dev": 3.3, "test": 3.3, "test_trigger": 1}
_CORPUS_HOURS = {
    "commonvoice": {"train": 890, "validated": 1690, "other": 230, "invalidated": 260, "dev": 27, "test": 27},
    "librilight": {"small": 577, "medium": 5193, "large": 51934},
    "librispeech": {"train-clean-100": 100, "train-clean-360": 360, "train-other-500": 500},
    "switchboard": {"train": 300},
    "fisher": {"train": 2000},
    "ljspeech": {"train": 24},
}
_OTHER_HOURS = 5
_LONG_CLIP_HOURS = 15 / 3600


def dump_steps(context: Context, labelled_sets: list[str]) -> list[Step]:
    return [
        *(_dump(context, name, None) for name in labelled_sets),
        *(_dump(context, name, speech) for name, speech in context.profile.speech.items()),
        *(_fbank(context, name) for name in labelled_sets),
    ]


def _dump(context: Context, name: str, speech: Speech | None) -> Step:
    data, dump = context.layout.data(name), context.layout.dump(name)
    arguments: list[str | Path] = [data, dump]
    if speech:
        arguments += ["--speech", "--telephone"] if speech.telephone else ["--speech"]
    # utt2dur is not read, but it shows that the sound behind an unchanged wav.scp is new.
    tables = ("wav.scp", "segments", "reco2file_and_channel", "utt2dur")
    gather = {dump / "missing.tsv": dump / "missing", dump / "index": dump / "parts"}
    own = context.profile.labels.data if _is_labelled(speech) else None
    return Step(
        name=f"dump_{name}",
        stage=2,
        script="dump_audio",
        arguments=arguments,
        inputs=[data / table for table in tables],
        outputs=list(gather),
        owns=[dump],
        signature=audio_stamp(own) if own else None,
        gather=gather,
        disk_gb=_hours(context, name, speech) * (_FLAC if speech else _WAV),
        resources=_LIGHT,
    )


def _fbank(context: Context, name: str) -> Step:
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
        disk_gb=_hours(context, name, None) * _FBANK,
        resources=_LIGHT,
    )


def _is_labelled(speech: Speech | None) -> bool:
    return speech is None or key(speech.corpus) == "labelled"


def _hours(context: Context, name: str, speech: Speech | None) -> float:
    if speech is None or _is_labelled(speech):
        hours = _LABELLED_HOURS["train" if speech else name]
    else:
        known = _CORPUS_HOURS.get(key(speech.corpus), {})
        parts = speech.parts or (["train"] if "train" in known else list(known))
        hours = sum(known.get(part, _OTHER_HOURS) for part in parts)
    return min(hours, context.max_utts * _LONG_CLIP_HOURS) if context.max_utts else hours
