"""Turn Civil Comments into a training set and a dev set of text."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.corpora.civil_comments import ROOT, prepare_civil_comments
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared import corpus_roots

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    folders = [context.layout.text(f"civil_comments_{split}") for split in ("train", "dev")]
    summary = context.layout.text("civil_comments.tsv")
    limit: list[str | int] = ["--max-utts", context.max_utts] if context.max_utts else []
    yield Step(
        "prepare_civil_comments",
        [corpus_roots.location(context, ROOT) or "", *folders, summary, context.profile.labels.seed, *limit],
        inputs=corpus_roots.receipts(context, ROOT, list(ROOT.archives)),
        outputs=[summary, *(folder / table for folder in folders for table in ("text", "utt2label"))],
        owns=[summary, *folders],
        signature=corpus_roots.signature(context, [ROOT]),
        on_demand=True,
        obstacle=corpus_roots.obstacle(context, ROOT),
        disk_gb=0.0 if context.max_utts else 0.8,
        summaries=[summary],
    )


def main(
    root: Path, train: Path, dev: Path, summary: Path, seed: int, *, max_utts: int | None = None
) -> None:
    prepare_civil_comments(root, train, dev, summary, seed, max_utts)


if __name__ == "__main__":
    script(main)
