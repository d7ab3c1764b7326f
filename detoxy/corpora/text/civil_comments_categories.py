"""Civil Comments with its raters' shares, for toxicity and for each kind of it.

It is a corpus of its own so that a model of plain `civil_comments` is not touched by these columns.
"""

from dataclasses import replace
from functools import partial

from detoxy.corpora.text import civil_comments

CORPUS = replace(civil_comments.CORPUS, read=partial(civil_comments.read, with_categories=True), disk_gb=1.1)
