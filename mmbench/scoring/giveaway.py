"""How much of the answer the basic complaint gives away before any doctor is asked."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mmbench.cases.case import Case

FEWEST_CASES = 30
FOLDS = 10


def basic_complaint_accuracy(cases: Sequence[Case]) -> dict[str, Any] | None:
    """A word-count classifier on cases it has not seen, beside always naming the commonest."""
    if len(cases) < FEWEST_CASES:
        return None
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    ordered = sorted(cases, key=lambda case: case.id)
    labels = [case.diagnoses[0] for case in ordered]
    words = CountVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), max_features=20_000)
    classifier = make_pipeline(words, MultinomialNB(alpha=0.01))
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    guesses = cross_val_predict(classifier, [c.basic_complaint for c in ordered], labels, cv=folds)
    return {
        "cases": len(labels),
        "accuracy": float((guesses == labels).mean()),
        "commonest": max(Counter(labels).values()) / len(labels),
    }
