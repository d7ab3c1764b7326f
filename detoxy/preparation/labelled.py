"""From label tables to text sets, and to the candidates whose audio is then checked or synthesised."""

import csv
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from detoxy.corpora.corpus import UNKNOWN_SPEAKER, Corpus, CorpusClip, LabelledRow, speaker_id
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.corpora.search import Tree
from detoxy.corpora.tables import read_tables
from detoxy.datadir.categories import category_names, with_classes
from detoxy.datadir.columns import LabelColumns, check_found, in_profile_terms
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.datadir.split import SHARES, TRIGGER_SET, split
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.coverage import write_candidates
from detoxy.preparation.sampling import cap, draw
from detoxy.preparation.synthesis import voiced
from detoxy.workdir import KEPT_ROWS

log = logging.getLogger(__name__)

# Among the candidates: the audio of every row that is not for training, whatever the cap.
HELD_OUT = "held_out"


@dataclass(frozen=True)
class TableSettings:
    # The folder of the tables, then those of further rows.
    folders: list[Path]
    sets: list[str]
    # The corpora that are there, by name.
    roots: dict[str, Path]
    # By set, if the audio is to be synthesised.
    voices: dict[str, list[str]] | None = None
    seed: int = 1
    # By set.
    max_utts: dict[str, int] = field(default_factory=dict)
    # Whether the rows are pooled and split again.
    disjoint: bool = False
    # The sets that can have no audio, and are not scored.
    unscored: list[str] = field(default_factory=list)
    language: str = "en"
    columns: LabelColumns = field(default_factory=LabelColumns)


# A row's utterance, and why it has no source if it has none.
Placed = tuple[Utterance, str | None]


def _fault(row: LabelledRow) -> str | None:
    """Why a row cannot be looked for."""
    corpus = CORPORA.get(row.corpus)
    if corpus is None or corpus.file_name is None:
        known = ", ".join(each.title for each in CORPORA.values() if each.locate)
        return f"its Dataset is none of {known}"
    if not corpus.file_name.fullmatch(row.name):
        return f"its FileName is not one of {corpus.title}, which have the form {corpus.file_name.pattern}"
    if corpus.timed and (row.start is None or row.end is None):
        return f"a row of {corpus.title} needs Starting and Ending"
    return None


def _utterance(row: LabelledRow, speaker: str) -> Utterance:
    speaker = speaker_id(speaker)
    return Utterance(
        f"{speaker}-{row.name}",
        speaker,
        row.text,
        row.label,
        row.corpus,
        share=row.share,
        categories=row.categories,
        attributes=row.attributes,
    )


def _in_corpus(corpus: Corpus, root: Path | None, rows: Sequence[LabelledRow]) -> dict[LabelledRow, Placed]:
    assert corpus.locate
    problem = None if root else f"{corpus.roots[0].variable} is not set"
    try:
        clips = list(corpus.locate(Tree(root), rows))
    except (UserError, OSError, csv.Error) as error:
        # The text is of use without the corpus, so this is left for the count of the audio to report.
        problem = f"{corpus.title} cannot be read: {error}"
        log.warning("%s", problem)
        clips = list(corpus.locate(Tree(None), rows))

    def place(row: LabelledRow, clip: CorpusClip) -> Placed:
        utterance = _utterance(row, f"{corpus.name}_{clip.speaker}")
        if clip.attributes:
            utterance = replace(utterance, attributes={**clip.attributes, **utterance.attributes})
        if clip.end is not None and clip.end <= clip.start:
            return utterance, "it does not end after it starts"
        if clip.path is None:
            return utterance, problem or f"there is no {clip.file} below {root}"
        recording = clip.recording and f"{corpus.name}_{clip.recording}"
        return replace(utterance, source=clip.source, recording=recording), None

    return {row: place(row, clip) for row, clip in zip(rows, clips, strict=True)}


def locate(rows: Sequence[LabelledRow], roots: Mapping[str, Path]) -> dict[LabelledRow, Placed]:
    """Find the speaker and the audio of each row. No audio is opened."""
    placed: dict[LabelledRow, Placed] = {}
    by_corpus = defaultdict(list)
    for row in rows:
        if fault := _fault(row):
            placed[row] = _utterance(row, f"{row.corpus}_{UNKNOWN_SPEAKER}"), fault
        else:
            by_corpus[row.corpus].append(row)
    for name, members in by_corpus.items():
        placed |= _in_corpus(CORPORA[name], roots.get(name), members)
    return placed


def _with_voice(row: LabelledRow, voices: Sequence[str], seed: int, clips: Path, language: str) -> Placed:
    voice = sorted(voices)[int(draw(seed, "voice", row.name) * len(voices))] if voices else UNKNOWN_SPEAKER
    return voiced(_utterance(row, voice), seed, clips, language)


def _assigned(
    tables: Mapping[str, list[LabelledRow]], located: Mapping[LabelledRow, Placed], settings: TableSettings
) -> dict[str, list[LabelledRow]]:
    """The rows in new sets that share no sentence. Test-T keeps its rows, and they are in no other set."""
    pool: dict[str, LabelledRow] = {}
    for row in (row for rows in tables.values() for row in rows):
        if pool.setdefault(row.name, row) != row:
            raise UserError(f"two tables have different rows for {row.name}; make them alike or remove one")
    utterances = {name: replace(located[row][0], id=name) for name, row in pool.items()}
    trigger = [utterances.pop(row.name) for row in tables.get(TRIGGER_SET, [])]
    # Synthetic voices are given to each set afterwards.
    apart = ["sentences", "speakers"] if settings.voices is None else ["sentences"]
    assigned = split(
        utterances.values(), SHARES, settings.seed, apart, held_out=trigger, language=settings.language
    )
    if shared := assigned.overlap.get("speakers"):
        log.info("%d rows of dev and test have a speaker who is in another set too", shared)
    return {**tables, **{name: [pool[each.id] for each in rows] for name, rows in assigned.sets.items()}}


def _read(settings: TableSettings) -> tuple[dict[str, list[LabelledRow]], list[str]]:
    """Each set's rows, and the notes on their columns."""
    tables, notes = {}, list[str]()
    try:
        for name in settings.sets:
            paths = [path for folder in settings.folders if (path := folder / TABLES[name]).exists()]
            tables[name] = read_tables(paths, settings.columns, notes)
        categories = category_names(row.categories for rows in tables.values() for row in rows)
        attributes = {name for rows in tables.values() for row in rows for name in row.attributes}
        check_found(settings.columns, categories, attributes)
    except UserError as error:
        raise UserError(in_profile_terms(str(error))) from error
    for rows in tables.values() if categories else ():
        rows[:] = (replace(row, categories=with_classes(row.categories, categories)) for row in rows)
    return tables, list(map(in_profile_terms, notes))


def prepare_text(settings: TableSettings, texts: Path, candidates: Path, clips: Path) -> list[str]:
    """Write `texts/<set>`, `texts/rows.tsv`, `candidates/<set>` and the held-out audio.

    Gives what the user should know of how the tables' columns were read.
    """
    tables, notes = _read(settings)
    located = locate([row for rows in tables.values() for row in rows], settings.roots)
    if settings.disjoint:
        tables = _assigned(tables, located, settings)
    held_out = [located[row][0].source for name, rows in tables.items() if name != "train" for row in rows]
    counts = ["set\trows\tkept"]
    for name, rows in tables.items():
        kept = cap(rows, settings.max_utts.get(name), settings.seed, attrgetter("name"))
        if settings.voices is None:
            placed = [located[row] for row in kept]
        else:
            voices = settings.voices.get(name.removesuffix("_trigger"), [])
            placed = [_with_voice(row, voices, settings.seed, clips, settings.language) for row in kept]
            held_out += [utterance.source for utterance, _ in placed if name != "train"]
        write_directory(texts / name, (replace(utterance, source=None) for utterance, _ in placed))
        reasons = {utterance.id: reason for utterance, reason in placed if reason}
        write_candidates(
            candidates / name, (utterance for utterance, _ in placed), reasons, name in settings.unscored
        )
        counts.append(f"{name}\t{len(rows)}\t{len(kept)}")
    sources = sorted(set(filter(None, held_out)), key=repr)
    write_directory(
        candidates / HELD_OUT,
        (Utterance(f"{number:08d}", HELD_OUT, source=source) for number, source in enumerate(sources)),
    )
    write_lines(texts / KEPT_ROWS, counts)
    return notes
