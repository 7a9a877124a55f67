"""Statistics of past cases: how likely each diagnosis is given a text, and what to ask about."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_FINDINGS = 1000
MAX_EXAMPLES = 30_000
EXAMPLES_PER_CASE = 8
SAME_FINDING = 0.5  # the cosine from which two sentences count as one finding
INVERSE_PENALTY = 3.0

_CLAUSE_END = re.compile(r"[.,;:!?\n]|\bbut\b")
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_]+")
_NEGATION = re.compile(
    r"n['\u2019]t\b|\b(?:no|not|never|nor|neither|cannot|without|none|nothing)\b"
)
_FILLER = re.compile(
    r"an?|the|i|me|my|its?|is|am|are|was|were|be|been|ha(?:ve|s|d)|do|does|did|don|doesn|and|or"
    r"|of|to|that|this|there|with|so|[a-z]"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|y|e)$")


class History(NamedTuple):
    """One past case."""

    opening: str
    facts: tuple[str, ...]
    diagnosis: str


def clauses(text: str) -> list[str]:
    return [clause.strip() for clause in _CLAUSE_END.split(text.casefold())]


def terms(text: str) -> list[str]:
    """The stems of a text's words. Those that follow a negation in their clause are marked."""
    found = []
    for clause in clauses(text):
        for number, part in enumerate(_NEGATION.split(clause)):
            words = (word for word in _WORD.findall(part) if not _FILLER.fullmatch(word))
            found += ["not " * bool(number) + _ENDING.sub("", word)[:7] for word in words]
    return found


def denies(text: str) -> bool:
    return bool(_NEGATION.search(text.casefold()))


class Findings:
    """A text classifier and the rates of findings, fitted on cases of two or more diagnoses.

    `statements` are the facts worth asking about, and `rates` has a row for each: the share of
    each diagnosis's cases that state something like it.
    """

    def __init__(self, histories: Sequence[History], seed: int) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        rng = random.Random(seed)
        self.diagnoses = sorted({history.diagnosis for history in histories})
        texts = [text for history in histories for text in (history.opening, *history.facts)]
        self._tf_idf = TfidfVectorizer(analyzer=terms, binary=True).fit(texts)
        self._columns: dict[str, int] = self._tf_idf.vocabulary_
        self._fit_classifier(histories, rng)
        self.statements = _commonest_statements(histories, rng)
        self._statement_vectors = self._tf_idf.transform(["", *self.statements])[1:]
        self.rates = self._rates(histories)

    def _fit_classifier(self, histories: Sequence[History], rng: random.Random) -> None:
        """Fit on histories cut short at random, as a consultation reveals only some facts."""
        from sklearn.linear_model import LogisticRegression

        each = max(2, min(EXAMPLES_PER_CASE, MAX_EXAMPLES // len(histories)))
        texts = [
            "\n".join([opening, *rng.sample(facts, rng.randint(0, len(facts)) if number else 0)])
            for opening, facts, _ in histories
            for number in range(each)
        ]
        truths = [history.diagnosis for history in histories for _ in range(each)]
        fitted = LogisticRegression(C=INVERSE_PENALTY / each, max_iter=500)
        fitted.fit(self._tf_idf.transform(texts).sign(), truths)
        table = np.column_stack([fitted.coef_, fitted.intercept_])
        if len(table) == 1:  # of two classes, scikit-learn gives the second's odds
            table = np.vstack([np.zeros_like(table), table])
        self._weights, self._bias = table[:, :-1], table[:, -1]

    def _rates(self, histories: Sequence[History]) -> Floats:
        stated = np.zeros((len(self.statements), len(self.diagnoses)))
        for history in histories:
            stated[:, self.diagnoses.index(history.diagnosis)] += self.stated_in(history.facts)
        sizes = Counter(history.diagnosis for history in histories)
        return np.asarray((stated + 0.25) / [sizes[name] + 1 for name in self.diagnoses])

    def stated_in(self, sentences: Sequence[str]) -> NDArray[np.bool_]:
        """For each statement, whether one of these sentences says much the same."""
        cosines = self._statement_vectors @ self._tf_idf.transform(["", *sentences]).T
        return np.asarray(cosines.toarray().max(axis=1) >= SAME_FINDING)

    def is_familiar(self, sentence: str) -> bool:
        """Whether most of a sentence's words occur in past cases. Chit-chat's do not."""
        found = [term in self._columns for term in terms(sentence)]
        return 2 * sum(found) > len(found)

    def log_odds(self, sentences: Sequence[str]) -> Floats:
        """A score for each diagnosis, whose softmax is its probability."""
        heard = {term for sentence in sentences for term in terms(sentence)}
        columns = sorted(self._columns[term] for term in heard & self._columns.keys())
        return np.asarray(self._bias + self._weights[:, columns].sum(axis=1))


def _commonest_statements(histories: Sequence[History], rng: random.Random) -> list[str]:
    """The commonest facts, without denials: a yes or no to one is ambiguous."""
    counts = Counter(fact for history in histories for fact in history.facts)
    plain = [fact for fact in sorted(counts) if terms(fact) and not denies(fact)]
    rng.shuffle(plain)
    return sorted(plain, key=counts.__getitem__, reverse=True)[:MAX_FINDINGS]
