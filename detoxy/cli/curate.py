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


def _with_model(given: argparse.Namespace) -> dict[str, Any]:
    from detoxy.curation.model_runs import ModelOptions
    from detoxy.curation.sample import sample
    from detoxy.curation.screen import ScreeningRule, screen
    from detoxy.curation.sentiment_choice import SentimentChoice
    from detoxy.curation.transcribe import transcribe

    options = ModelOptions(given.cmd, given.nj, given.ngpu, given.precision, given.language)
    if given.step == "transcribe":
        return transcribe(given.data, given.out, given.model, options)
    if given.step == "screen":
        rule = ScreeningRule(given.threshold, given.min_flagged, given.rest, given.seed)
        return screen(given.data, given.out, given.model, rule, options)
    choice = SentimentChoice(given.sentiment, given.model, given.sure)
    return sample(given.data, given.out, given.ratio, given.seed, choice, options)


def _with_annotators(given: argparse.Namespace) -> dict[str, Any]:
    from detoxy.curation.annotate import annotate, asked_categories
    from detoxy.curation.answers import Survey
    from detoxy.curation.categories import category_questions
    from detoxy.curation.vote import vote

    names = given.categories
    if names is None:
        names = asked_categories(given.annotation) if given.annotation else ()
    categories = category_questions(names)
    if given.step == "annotate":
        people = given.tool, given.annotators, given.url
        return annotate(given.data, given.out, *people, given.ask_sentiment, categories, given.seed)
    values = given.label, given.toxic, given.non_toxic, given.abstain, given.sentiment_label
    return vote(
        given.exports,
        Survey(*values, categories, given.annotators),
        data=given.data,
        out=given.out,
        decisions=given.decisions,
        panel=given.votes,
        annotator_per_file=given.annotator_per_file,
        soft=bool(categories) if given.soft_labels is None else given.soft_labels,
    )


def _step(given: argparse.Namespace) -> dict[str, Any]:
    """Each step imports only its own modules, since that is most of a small step's time."""
    match given.step:
        case "transcribe" | "screen" | "sample":
            return _with_model(given)
        case "annotate" | "vote":
            return _with_annotators(given)
        case "collect":
            from detoxy.curation.collect import collect

            return collect(given.sources, given.out, given.speaker_folders)
        case "split":
            from detoxy.curation.dataset import split_directory

            return split_directory(given.data, given.out, given.shares, given.apart, given.seed)
        case "triggers":
            from detoxy.curation.dataset import trigger_set

            return trigger_set(given.dataset, given.pool, given.terms, given.most_terms)
        case "tables":
            from detoxy.curation.sharing import write_tables

            return write_tables(given.dataset, given.out, given.attributes)
    from detoxy.curation.statistics import statistics

    return statistics(given.folders, given.out)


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
