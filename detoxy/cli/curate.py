"""Build a labelled data set from your own corpora, as DeToxy was built.

Each step reads a Kaldi data directory and writes another. egs/detoxy/curate.sh chains them, and
docs/curation.md walks through it.
"""

import argparse
import gc
import json
from typing import Any

from detoxy.cli.curate_options import add_steps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_steps(parser)


def _step(given: argparse.Namespace) -> dict[str, Any]:
    from detoxy.curation import (
        annotate,
        collect,
        dataset,
        sample,
        screen,
        sharing,
        statistics,
        transcribe,
        vote,
    )
    from detoxy.curation.answers import Survey
    from detoxy.curation.categories import category_questions
    from detoxy.curation.model_runs import ModelOptions
    from detoxy.curation.sentiment_choice import SentimentChoice

    options = (
        ModelOptions(given.cmd, given.nj, given.ngpu, given.precision, given.language)
        if "cmd" in given
        else ModelOptions()
    )
    match given.step:
        case "collect":
            return collect.collect(given.sources, given.out, given.speaker_folders)
        case "transcribe":
            return transcribe.transcribe(given.data, given.out, given.model, options)
        case "screen":
            rule = screen.ScreeningRule(given.threshold, given.min_flagged, given.rest, given.seed)
            return screen.screen(given.data, given.out, given.model, rule, options)
        case "annotate":
            return annotate.annotate(
                given.data,
                given.out,
                given.tool,
                given.annotators,
                given.url,
                given.ask_sentiment,
                category_questions(given.categories),
                given.seed,
            )
        case "vote":
            asked = given.categories
            if asked is None:
                asked = annotate.asked_categories(given.annotation) if given.annotation else ()
            values = given.label, given.toxic, given.non_toxic, given.abstain, given.sentiment_label
            return vote.vote(
                given.exports,
                Survey(*values, category_questions(asked), given.annotators),
                data=given.data,
                out=given.out,
                decisions=given.decisions,
                panel=given.votes,
                annotator_per_file=given.annotator_per_file,
                soft=bool(asked) if given.soft_labels is None else given.soft_labels,
            )
        case "sample":
            choice = SentimentChoice(given.sentiment, given.model, given.sure)
            return sample.sample(given.data, given.out, given.ratio, given.seed, choice, options)
        case "split":
            return dataset.split_directory(given.data, given.out, given.shares, given.apart, given.seed)
        case "triggers":
            return dataset.trigger_set(given.dataset, given.pool, given.terms, given.most_terms)
        case "tables":
            return sharing.write_tables(given.dataset, given.out)
    return statistics.statistics(given.folders, given.out)


def run(arguments: argparse.Namespace) -> int:
    from detoxy.curation.display import summary_lines

    # Millions of rows hold no cycles, and the collector would walk them again and again.
    gc.set_threshold(1_000_000)
    summary = _step(arguments)
    if arguments.json:
        print(json.dumps(summary, allow_nan=False))
        return 0
    if arguments.step == "vote":
        for name in ("labels", "shares", "category_shares", "category_pairs"):
            summary.pop(name, None)
        if arguments.out:
            del summary["undecided"]
    print("\n".join(summary_lines(summary)))
    if arguments.step == "vote" and not arguments.out:
        print("--json prints the labels, and --out writes them")
    return 0
