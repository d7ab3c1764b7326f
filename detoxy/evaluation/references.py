"""What can be had with next to no model. A system is worth as much as it scores above these."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from detoxy.evaluation.figures import Truth
from detoxy.evaluation.metrics import Floats

Scorer = Callable[[Truth], Floats]

# The best of 10, 30, 100 and 300 on the dev set of DeToxy-B.
_INVERSE_PENALTY = 30
# Pairs of words grow with the data, and past this many the rarest are dropped.
_MOST_TERMS = 1_000_000


def fit_references(train: Truth) -> dict[str, Scorer]:
    """The majority class and, if there are transcripts, the sentence lookup and TF-IDF."""
    share = float(train.labels.mean())
    scorers: dict[str, Scorer] = {"majority": lambda truth: np.full(len(truth.ids), share)}
    if train.sentences and any(train.sentences):
        scorers["lookup"] = _lookup(train.sentences, train.labels.tolist(), share)
        scorers["tfidf"] = (
            _tfidf(train.sentences, train.labels.tolist()) if 0 < share < 1 else scorers["majority"]
        )
    return scorers


def _lookup(sentences: Sequence[str], labels: Sequence[int], otherwise: float) -> Scorer:
    """The toxic share of a sentence's rows in train, or of all rows if it has none."""
    rows = Counter(sentences)
    toxic = Counter(sentence for sentence, label in zip(sentences, labels, strict=True) if label)
    return lambda truth: np.array(
        [toxic[each] / rows[each] if each in rows else otherwise for each in truth.sentences or []]
    )


def _tfidf(sentences: Sequence[str], labels: Sequence[int]) -> Scorer:
    # It takes a second to import, and a finished work folder has no need of it.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    model = make_pipeline(
        TfidfVectorizer(
            ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+", max_features=_MOST_TERMS
        ),
        LogisticRegression(C=_INVERSE_PENALTY, solver="liblinear", random_state=0),
    ).fit(sentences, labels)
    return lambda truth: model.predict_proba(truth.sentences)[:, 1]
