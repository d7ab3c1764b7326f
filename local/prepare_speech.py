"""Write a set for pre-training or CTC, less the dev and test audio."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources, Speech
from detoxy.config.typed import load, nearest
from detoxy.corpora.corpus import key
from detoxy.corpora.registry import CORPORA
from detoxy.datadir.directory import FILES
from detoxy.preparation.speech import LABELLED, SUMMARY, SpeechSettings, prepare_speech
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared import corpus_roots
from local.shared.labelled import held_out_audio
from local.shared.speeds import LISTING_SPEED, audio_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    return (_step(context, name, config) for name, config in context.profile.speech.items())


def _step(context: Context, name: str, config: Speech) -> Step:
    layout, labels = context.layout, context.profile.labels
    corpus = CORPORA.get(key(config.corpus))
    # A corpus that no table can point into is spared the wait for the labels.
    held_out = [] if labels.from_tables and corpus and not corpus.locate else held_out_audio(context)
    if corpus:
        parts, transcribed = list(config.parts or corpus.default_parts), corpus.transcribed
        roots = [path for root in corpus.roots if (path := corpus_roots.location(context, root))]
        inputs = [path for root in corpus.roots for path in corpus_roots.receipts(context, root, parts)]
    else:
        parts, transcribed, roots = [], labels.from_tables, [layout.data("train")]
        inputs = [roots[0] / table for table in FILES]
    folder, account = layout.data(name), layout.speech_account(name)
    made = ["wav.scp", "utt2spk", *(["text"] if transcribed else [])]
    return Step(
        f"prepare_speech_{name}",
        [folder, account],
        inputs=[*inputs, *held_out],
        outputs=[*(folder / table for table in made), account / SUMMARY],
        owns=[*(folder / table for table in FILES), account],
        settings=SpeechSettings(key(config.corpus), roots, parts, held_out, labels.seed, context.max_utts),
        signature=corpus_roots.signature(context, corpus.roots if corpus else ()),
        on_demand=True,
        resources=Resources(memory_gb=16 if "large" in parts else 4),
        disk_gb=1.0 if corpus and not context.max_utts else 0.0,
        obstacle=_obstacle(context, name, config),
        cpu_seconds=audio_seconds(context, [name]) / LISTING_SPEED,
        summaries=[account / SUMMARY],
    )


def _obstacle(context: Context, name: str, config: Speech) -> str | None:
    known = [LABELLED, *(each.name for each in CORPORA.values() if each.speech)]
    if key(config.corpus) not in known:
        return f"speech.{name}.corpus is '{config.corpus}'; {nearest(config.corpus, known)}"
    corpus = CORPORA.get(key(config.corpus))
    for part in config.parts:
        if not (corpus and corpus.parts):
            return f"speech.{name}.parts is set, but {config.corpus} has no parts"
        if part not in corpus.parts:
            return f"speech.{name}.parts has '{part}'; {nearest(part, corpus.parts)}"
    roots = corpus.roots if corpus else ()
    return next(filter(None, (corpus_roots.obstacle(context, root) for root in roots)), None)


def main(settings: Path, folder: Path, account: Path) -> None:
    prepare_speech(load(SpeechSettings, settings), folder, account)


if __name__ == "__main__":
    script(main)
