"""Folders of recordings and Kaldi directories, gathered into one data directory."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.audio import MissingProgram
from detoxy.audio.decode import measure, probe
from detoxy.audio.search import find_audio
from detoxy.audio.source import Source
from detoxy.curation.folder import Summary, claim, finish, optional_table
from detoxy.curation.sentiment import FROM_CORPUS, parse_sentiment
from detoxy.datadir.directory import UNKNOWN_SPEAKER, Utterance, length_fault, read_directory, write_directory
from detoxy.datadir.importing import in_speaker_order, one_word, recording_ids
from detoxy.datadir.subset import clear_directory
from detoxy.datadir.tables import format_location, write_table
from detoxy.errors import UserError
from detoxy.progress import progress

log = logging.getLogger(__name__)


def _recordings(folder: Path, corpus: str, speaker_folders: bool) -> list[Utterance]:
    if not (files := find_audio([folder])):
        raise UserError(f"{folder} has neither a utt2spk nor any audio or video file")
    if not speaker_folders:
        log.warning("The speakers of %s are unknown, so the split cannot keep them apart", corpus)
    rows, names = [], recording_ids(set(map(str, files)))
    for file in files:
        parts = file.relative_to(folder).parts
        # A folder that cannot be listed is left out later, with its reason.
        if speaker_folders and len(parts) < 2 and file not in files.unreadable:
            raise UserError(f"{file} is in no speaker's folder; move it, or leave out --speaker-folders")
        speaker = one_word(parts[0]) if speaker_folders and parts else f"{corpus}_{UNKNOWN_SPEAKER}"
        # A name that is not UTF-8 is refused later, and its id has to be listed then.
        name = names[str(file)].encode(errors="replace").decode()
        rows.append(Utterance(name, speaker, source=Source(str(file))))
    return rows


def _read(folder: Path, speaker_folders: bool) -> list[tuple[Utterance, str | None]]:
    """Each utterance with the sentiment that its corpus gives."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    folder = folder.resolve()
    corpus, is_kaldi = one_word(folder.name), (folder / "utt2spk").exists() or (folder / "wav.scp").exists()
    rows = read_directory(folder) if is_kaldi else _recordings(folder, corpus, speaker_folders)
    sentiments = optional_table(folder, FROM_CORPUS, parse_sentiment)
    return [(replace(row, corpus=row.corpus or corpus), sentiments.get(row.id)) for row in rows]


def _measured(row: Utterance) -> Utterance:
    """Only headers are read, since stage 1 and the annotators' clips decode what is chosen."""
    if (source := row.source) is None:
        raise UserError("it is not in wav.scp or segments")
    format_location(source)
    if row.duration is not None:
        duration = row.duration
    elif source.end is not None:
        duration = source.end - source.start
    else:
        duration = measure(source) if source.is_command else probe(source.location).duration - source.start
    if fault := length_fault(duration):
        raise UserError(fault)
    return replace(row, duration=duration)


def _with_own_names(rows: list[Utterance]) -> list[Utterance]:
    """Put the corpus in front of every id, if two corpora use the same one."""
    owners: dict[str, str | None] = {}
    names = ((name, row.corpus) for row in rows for name in (row.id, row.recording) if name)
    if all(owners.setdefault(name, corpus) == corpus for name, corpus in names):
        return rows
    log.info("Two corpora use the same id, so each becomes <corpus>_<id>")
    return [
        replace(
            row,
            id=one_word(f"{row.corpus}_{row.id}"),
            recording=row.recording and one_word(f"{row.corpus}_{row.recording}"),
        )
        for row in rows
    ]


def collect(sources: Sequence[Path], out: Path, speaker_folders: bool = False) -> Summary:
    for folder in sources:
        if out.resolve().is_relative_to(folder.resolve()) and not (folder / "utt2spk").exists():
            raise UserError(f"{out} lies in {folder}, where its clips would be collected too; name another")
    given = [each for folder in sources for each in _read(folder, speaker_folders)]
    claim(out, "collect", sources)
    rows, sentiments, left_out = [], [], {}
    named = progress(_with_own_names([row for row, _ in given]), "measuring", in_logs=False)
    for row, (_, sentiment) in zip(named, given, strict=True):
        try:
            rows.append(_measured(row))
            sentiments.append(sentiment)
        except MissingProgram:
            raise
        except UserError as error:
            left_out[row.id] = str(error).encode(errors="replace").decode()
    del given, named
    if not rows:
        raise UserError(f"no utterance has usable audio: {next(iter(left_out.values()), 'there is none')}")
    rows = in_speaker_order(rows)
    clear_directory(out)
    if any(sentiments):
        write_table(
            out / FROM_CORPUS, ((row.id, each) for row, each in zip(rows, sentiments, strict=True) if each)
        )
    write_directory(out, rows)
    counts, with_text = (
        Counter(row.corpus or "" for row in rows),
        Counter(row.corpus for row in rows if row.text),
    )
    corpora = [
        {"corpus": name, "utterances": counts[name], "with_text": with_text[name]} for name in sorted(counts)
    ]
    return finish(out, "collect", {"corpora": corpora}, left_out)
