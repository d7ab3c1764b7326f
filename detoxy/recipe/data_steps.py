"""Stages 0 and 1: labels, voices and corpora become data directories."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from detoxy.config.schema import Resources, Speech
from detoxy.config.typed import nearest
from detoxy.corpora.civil_comments import ROOT as CIVIL_COMMENTS
from detoxy.corpora.corpus import key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES, TRIGGER_CORPORA
from detoxy.corpora.tables import read_tables
from detoxy.datadir.directory import FILES
from detoxy.datadir.split import TRIGGER_SET
from detoxy.errors import UserError
from detoxy.preparation import labelled, speech
from detoxy.preparation.coverage import MISSING
from detoxy.preparation.voices import VOICE_FILES, voice_folder, voices_fault
from detoxy.recipe import corpus_roots
from detoxy.recipe.amounts import labelled_rows
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

# The roots that labelled rows point into, by corpus.
_SOURCES = {name: corpus.roots[0] for name, corpus in CORPORA.items() if corpus.locate}
_CLIP_GB = 0.0002


def _local(layout: Layout) -> Path:
    return layout.root / "data" / "local"


def _clips(layout: Layout) -> Path:
    return layout.root / "synthetic"


def candidates(layout: Layout, name: str) -> Path:
    """The rows of a labelled set before their audio is checked. Its maker lists the folder as an output."""
    return _local(layout) / "candidates" / name


def set_folders(layout: Layout, sets: Iterable[str]) -> list[Path]:
    """What the step that makes the labelled sets writes for each."""
    return [folder for name in sets for folder in (layout.text(name), candidates(layout, name))]


def _files(folder: Path, names: Sequence[str] = FILES) -> list[Path]:
    """Steps own these and not their folder, where stage 2 adds feats.scp."""
    return [folder / name for name in names]


def audio_steps(
    context: Context,
    sets: Sequence[str],
    *,
    inputs: Sequence[Path] = (),
    signature: Any = None,
    obstacle: str | None = None,
    unscored: Sequence[str] = (),
) -> list[Step]:
    """check_audio and prepare_audio, which make `data/<set>` and the coverage from `candidates`.

    The keyword arguments are those of check_audio, and so say what the audio itself depends on. The rows of
    the `unscored` sets are only counted.
    """
    layout = context.layout
    folders = [candidates(layout, name) for name in (*sets, *unscored)]
    checks, parts = _local(layout) / "checks.jsonl", _local(layout) / "checks"
    # A user's own data may have no transcripts.
    made = ["wav.scp", "utt2spk", "utt2label", "utt2dur", *([] if context.profile.labels.data else ["text"])]
    accounts = [layout.coverage, layout.coverage.with_name(MISSING)]
    check = Step(
        "check_audio",
        1,
        "check_audio",
        [parts, *folders],
        inputs=[*folders, *inputs],
        outputs=[checks],
        owns=[checks, parts],
        gather={checks: parts},
        signature=signature,
        resources=Resources(memory_gb=1),
        obstacle=obstacle,
    )
    prepare = Step(
        "prepare_audio",
        1,
        "prepare_audio",
        [checks, layout.coverage, *folders],
        inputs=[checks, *folders],
        outputs=[*accounts, *(path for name in sets for path in _files(layout.data(name), made))],
        owns=[*accounts, *(path for name in sets for path in _files(layout.data(name)))],
        summaries=[layout.coverage],
    )
    return [check, prepare]


def caps_obstacle(context: Context, further: Iterable[str] = ()) -> str | None:
    known = [*TABLES, *further]
    unknown = [name for name in context.profile.labels.max_utts if name not in known]
    return f"labels.max_utts has the set '{unknown[0]}'; {nearest(unknown[0], known)}" if unknown else None


def _trigger_lacks_audio(context: Context, folders: Sequence[Path]) -> bool:
    """Whether the user has corpora, and Test-T has no row in any of them."""
    labels = context.profile.labels
    named = {name for name, root in _SOURCES.items() if corpus_roots.location(context, root)}
    if labels.audio == "synthetic" or not named or (labels.tables is None and named & TRIGGER_CORPORA):
        return False
    given = folders if labels.tables else labels.further
    tables = [path for folder in given if os.path.isfile(path := folder / TABLES[TRIGGER_SET])]
    # A table that cannot be read is for prepare_text to report.
    with suppress(UserError, OSError):
        return named.isdisjoint(row.corpus for row in (read_tables(tables) if tables else ()))
    return False


def _tables_obstacle(given: Path | None, further: Sequence[Path]) -> str | None:
    required = [table for name, table in TABLES.items() if name != TRIGGER_SET]
    if given and not os.path.isdir(given):
        return f"the labels {given} are not a folder; expected one with {', '.join(required)}"
    if given and (absent := [table for table in required if not os.path.isfile(given / table)]):
        return f"{given} has no {' or '.join(absent)}; expected {', '.join(required)}"
    for folder in further:
        if not any(os.path.isfile(folder / table) for table in TABLES.values()):
            return f"labels.further: {folder} has none of {', '.join(TABLES.values())}"
    return None


def _recorded_steps(
    context: Context, sets: Sequence[str], unscored: Sequence[str], signature: Any
) -> list[Step]:
    named = [root for root in _SOURCES.values() if corpus_roots.location(context, root)]
    obstacle = next(filter(None, (corpus_roots.obstacle(context, root) for root in named)), None)
    if not named:
        variables = ", ".join(root.variable for root in _SOURCES.values())
        obstacle = (
            f"the labelled rows need audio, and none of {variables} "
            f"is set in {context.recipe / 'db.sh'}; docs/corpora.md says where to get them"
        )
    inputs = [path for root in named for path in corpus_roots.receipts(context, root)]
    return audio_steps(
        context, sets, inputs=inputs, signature=signature, obstacle=obstacle, unscored=unscored
    )


def _synthetic_steps(context: Context, sets: Sequence[str]) -> list[Step]:
    labels, folder = context.profile.labels, context.layout.root / "voices"
    fault = voices_fault(labels.voices)
    fetches = [
        Step(
            f"fetch_{voice}",
            0,
            "fetch_voices",
            [voice, voice_folder(folder, voice)],
            inputs=[],
            outputs=_files(voice_folder(folder, voice), VOICE_FILES),
            owns=[voice_folder(folder, voice)],
            disk_gb=0.1,
        )
        for voice in (
            [] if fault else sorted({voice for voices in labels.voices.values() for voice in voices})
        )
    ]
    inputs = [path for step in fetches for path in step.outputs]
    check, prepare = audio_steps(context, sets, inputs=inputs, obstacle=fault)
    # The record of what is done lies among the clips, so that it is deleted with them.
    (checks,), parts = check.outputs, _clips(context.layout) / "checks"
    # It leaves what check_audio leaves. It does not own the clips, which outlive a change of rows.
    synthesise = replace(
        check,
        name="synthesise",
        script="synthesise",
        arguments=[
            folder,
            labels.seed,
            parts,
            *(candidates(context.layout, name) for name in sets),
            *context.language,
        ],
        outputs=[checks, parts],
        owns=[checks, parts],
        gather={checks: parts},
        resources=Resources(memory_gb=2),
        disk_gb=_CLIP_GB * sum(labelled_rows(context, name) for name in sets),
    )
    return [*fetches, synthesise, prepare]


def labelled_steps(context: Context) -> tuple[list[str], list[Step]]:
    """The names of the labelled sets, and the steps that make them from label tables."""
    labels, layout = context.profile.labels, context.layout
    steps = []
    folders = [labels.tables or layout.root / "labels", *labels.further]
    if labels.tables is None:
        fetched = _files(folders[0], list(TABLES.values()))
        steps.append(
            Step("fetch_labels", 0, "fetch_labels", folders[:1], [], fetched, fetched, precious=True)
        )
    has_optional = not labels.tables or any(os.path.exists(each / TABLES[TRIGGER_SET]) for each in folders)
    sets = [name for name in TABLES if name != TRIGGER_SET or has_optional]
    unscored = [TRIGGER_SET] if has_optional and _trigger_lacks_audio(context, folders) else []

    # Speakers and files come from the corpora that are there now. The text needs none, so it waits for none.
    places = {name: corpus_roots.location(context, root) for name, root in _SOURCES.items()}
    roots = {name: path for name, path in places.items() if path and os.path.exists(path)}
    signature = corpus_roots.signature(context, [_SOURCES[name] for name in roots])
    synthetic = labels.audio == "synthetic"
    counts, held_out = layout.text("rows.tsv"), candidates(layout, labelled.HELD_OUT)
    steps.append(
        Step(
            "prepare_text",
            1,
            "prepare_text",
            [counts.parent, held_out.parent, _clips(layout)],
            inputs=[folder / table for folder in folders for table in TABLES.values()],
            outputs=[
                *(counts, held_out),
                *(candidates(layout, name) for name in sets),
                *(
                    path
                    for name in sets
                    for path in _files(layout.text(name), ("text", "utt2label", "utt2spk"))
                ),
            ],
            owns=[counts, held_out, *set_folders(layout, TABLES)],
            settings=labelled.Settings(
                folders,
                sets,
                roots,
                labels.voices if synthetic else None,
                labels.seed,
                context.most_rows(sets),
                labels.split == "disjoint",
                unscored,
                context.profile.language,
            ),
            signature=signature,
            obstacle=_tables_obstacle(labels.tables, labels.further) or caps_obstacle(context),
            summaries=[counts],
        )
    )
    sets = [name for name in sets if name not in unscored]
    steps += (
        _synthetic_steps(context, sets) if synthetic else _recorded_steps(context, sets, unscored, signature)
    )
    return sets, steps


def _speech_obstacle(context: Context, name: str, config: Speech) -> str | None:
    known = [speech.LABELLED, *(each.name for each in CORPORA.values() if each.speech)]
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


def _speech_step(context: Context, sets: Sequence[str], name: str, config: Speech) -> Step:
    layout, labels = context.layout, context.profile.labels
    corpus = CORPORA.get(key(config.corpus))
    held_out: list[Path] = []
    # A corpus that no table can point into is spared the wait for the labels.
    if labels.data:
        held_out = [candidates(layout, each) for each in sets if each != "train"]
    elif corpus is None or corpus.locate:
        held_out = [candidates(layout, labelled.HELD_OUT)]
    if corpus:
        parts, transcribed = list(config.parts or corpus.default_parts), corpus.transcribed
        roots = [path for root in corpus.roots if (path := corpus_roots.location(context, root))]
        inputs = [path for root in corpus.roots for path in corpus_roots.receipts(context, root, parts)]
    else:
        parts, transcribed, roots = [], not labels.data, [layout.data("train")]
        inputs = _files(roots[0])
    folder, account = layout.data(name), _local(layout) / "speech" / name
    made = ["wav.scp", "utt2spk", *(["text"] if transcribed else [])]
    return Step(
        f"prepare_speech_{name}",
        1,
        "prepare_speech",
        [folder, account],
        inputs=[*inputs, *held_out],
        outputs=[*_files(folder, made), account / speech.SUMMARY],
        owns=[*_files(folder), account],
        settings=speech.Settings(key(config.corpus), roots, parts, held_out, labels.seed, context.max_utts),
        signature=corpus_roots.signature(context, corpus.roots if corpus else ()),
        resources=Resources(memory_gb=16 if "large" in parts else 4),
        disk_gb=1.0 if corpus and not context.max_utts else 0.0,
        obstacle=_speech_obstacle(context, name, config),
        summaries=[account / speech.SUMMARY],
    )


def _civil_comments_step(context: Context) -> Step:
    folders = [context.layout.text(f"civil_comments_{split}") for split in ("train", "dev")]
    summary = context.layout.text("civil_comments.tsv")
    root = corpus_roots.location(context, CIVIL_COMMENTS) or ""
    limit: list[str | int] = ["--max-utts", context.max_utts] if context.max_utts else []
    return Step(
        "prepare_civil_comments",
        1,
        "prepare_civil_comments",
        [root, *folders, summary, context.profile.labels.seed, *limit],
        inputs=corpus_roots.receipts(context, CIVIL_COMMENTS, list(CIVIL_COMMENTS.archives)),
        outputs=[summary, *(path for folder in folders for path in _files(folder, ("text", "utt2label")))],
        owns=[summary, *folders],
        signature=corpus_roots.signature(context, [CIVIL_COMMENTS]),
        disk_gb=0.0 if context.max_utts else 0.8,
        obstacle=corpus_roots.obstacle(context, CIVIL_COMMENTS),
        summaries=[summary],
    )


def corpus_steps(context: Context, sets: Sequence[str]) -> list[Step]:
    """The corpus downloads, a step for each of the profile's speech sets, and Civil Comments."""
    return [
        *corpus_roots.download_steps(context),
        *(_speech_step(context, sets, name, config) for name, config in context.profile.speech.items()),
        _civil_comments_step(context),
    ]
