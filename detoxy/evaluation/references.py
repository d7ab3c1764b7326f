"""What can be had with next to no model. A system is worth as much as it scores above these."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from detoxy.evaluation.measure import Truth
from detoxy.evaluation.metrics import Floats

Scorer = Callable[[Truth], Floats]

_FOLDS = 3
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
    """A linear SVM on distinct sentences, with balanced classes.

    Of the models on words that were tried, it is the best on DeToxy-B's dev, by the mean of macro-F1 on
    all rows and on unseen ones.
    """
    # These take a second to import, and a finished work folder has no need of them.
    from scipy.special import expit
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.svm import LinearSVC

    terms = TfidfVectorizer(
        ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+", max_features=_MOST_TERMS
    )
    sentences, labels = zip(*sorted(set(zip(sentences, labels, strict=True))), strict=True)
    vectors, model, slope = (
        terms.fit_transform(sentences),
        LinearSVC(class_weight="balanced", random_state=0),
        1.0,
    )
    if np.bincount(labels).min() >= _FOLDS:
        # Platt's scaling makes a probability of the margin. With no offset, it changes no decision.
        folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
        margins = cross_val_predict(model, vectors, labels, cv=folds, method="decision_function")
        slope = max(slope, LogisticRegression(fit_intercept=False).fit(margins[:, None], labels).coef_.item())
    model.fit(vectors, labels)
    return lambda truth: expit(slope * model.decision_function(terms.transform(truth.sentences)))
