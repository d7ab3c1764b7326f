"""Turn a corpus of labelled text into a data directory for each of its splits."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.typed import load
from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.preparation.text_sets import TextSetSettings, prepare_text_sets
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared import corpus_roots
from local.shared.labelled import with_label_tables
from local.shared.speeds import BRIEF_SECONDS

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    return (_step(context, name) for name in TEXT_CORPORA)


def _step(context: Context, name: str) -> Step:
    corpus, layout, labels = TEXT_CORPORA[name], context.layout, context.profile.labels
    folders, summary = [layout.corpus_text(name, split) for split in corpus.splits], layout.corpus_rows(name)
    names = [folder.name for folder in folders]
    # As the labelled set it gets --max-utts in the next step, whose counts tell the report so.
    caps = labels.max_utts if name == labels.corpus else context.most_rows(names)
    limits = {split: caps[each] for split, each in zip(corpus.splits, names, strict=True) if each in caps}
    return Step(
        f"prepare_{name}",
        [summary, *folders],
        inputs=corpus_roots.receipts(context, corpus.root, list(corpus.root.archives)),
        outputs=[
            summary,
            *(folder / table for folder in folders for table in ("text", "utt2label", "utt2spk")),
        ],
        owns=[summary, *with_label_tables(folders)],
        settings=TextSetSettings(
            name, corpus_roots.location(context, corpus.root) or Path(), labels.seed, limits
        ),
        # The checksums of a download are among the inputs.
        signature=None
        if corpus_roots.is_downloaded(context, corpus.root)
        else corpus_roots.signature(context, [corpus.root]),
        on_demand=True,
        obstacle=corpus_roots.obstacle(context, corpus.root),
        disk_gb=0.0 if limits else corpus.disk_gb,
        cpu_seconds=BRIEF_SECONDS,
        summaries=[summary],
    )


def main(settings: Path, summary: Path, folders: list[Path]) -> None:
    chosen = load(TextSetSettings, settings)
    prepare_text_sets(chosen, dict(zip(TEXT_CORPORA[chosen.corpus].splits, folders, strict=True)), summary)


if __name__ == "__main__":
    script(main)
