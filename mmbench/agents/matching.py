"""Finding the facts that answer a doctor's questions, for the scripted patient."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from mmbench.cases.complaints import sentences
from mmbench.consultation.roles import Complaints, ConsultationAbortedError
from mmbench.consultation.transcript import Ending
from mmbench.models.embedders import Embedder
from mmbench.models.rerankers import Reranker
from mmbench.models.types import CallFailedError

# Set for all-MiniLM-L6-v2, on the model-labelled questions in the tests.
DEFAULT_THRESHOLD = 0.3
NEAR_BEST = 0.05
MAX_ANSWERS = 2

DEFAULT_RERANKER = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKING_RULE = 1  # runs record it: raise it with any change to RerankingMatcher's answers
# Logits of the default reranker, set on the tuning part of perf/patient.py.
UNRELATED = -11.0  # what a fact scores that has nothing to do with the question
FLOOR = -6.5
ABOVE_MEDIAN = 3.0
CERTAIN = -2.0  # enough even if every other fact scores as high
CONFIRMED = 0.0  # a statement is confirmed only by a fact that says much the same
SUBJECT_MENTIONS = 3  # a word in this many facts names the main complaint

_LEAD_IN = re.compile(
    r"^[\W\d]*(?:(?:and|also|or|additionally|for example)\b,? )?"
    r"(?:.*?\b(?:(?:tell|inform) me|let me know)\b,? "
    r"(?:(?:if|whether|(?:a bit )?(?:more )?about) )?)?",
    re.IGNORECASE,
)
_STATEMENT = re.compile(
    r"(?:(?:would you say|is it true) that|do you have this:) (.+)", re.IGNORECASE
)
_NEW_CLAUSE = re.compile(r" (?:and|or) (?=(?:do|does|did|have|has|are|is|was|were|how|wh\w+) )")
_ASIDE = re.compile(
    r" (?:since|besides|apart from|other than|in addition to|along with|accompanying"
    r"|associated with (?:the|it)|that (?:could|might|may))\b.*"
)
_HAVE_YOU = re.compile(
    r"^(?:(?:have|do|did|are) )?you (?:(?:ever|recently|currently|been) )*"
    r"(?:(?:have|had|noticed?|experienc\w+) )*(?:any )?",
    re.IGNORECASE,
)
_NEXT_ITEM = re.compile(r"(?:, | \(| )(?:such as|or|and) |(?:, | \()like |, ")
_REFERENCE = re.compile(r"\b(?:(the|this|your|similar)|these|those)(?= \w)", re.IGNORECASE)
_NEXT_WORD = re.compile(r" ([\w-]+)")
_AGE = re.compile(r"\b[\w-]+[- ]years?[- ]old\b")
# Standard questions whose answers seldom share a word with them, and other ways to ask.
_REWORDINGS = {
    r"^when .*\b(?:start|beg[ia]n|appear|notice)": ("How long have you had it?",),
    r"\b(?:treatment|remed)": ("What treatment have you tried?", "What helps?"),
    r"\bmedic(?:ation|ine)": ("What are you taking?",),
    r"\bmedical (?:condition|problem)": ("medical history?",),
    r"(?<!hay )\bfever": ("fever or temperature?",),
    r"\bchang.* size|\bbigger": ("Is it growing?", "Has it enlarged?"),
    r"\bfamily .*\b(?:same|similar|this|it)\b": ("mother, father, sister or brother?",),
}


class Matcher(ABC):
    """Chooses what a scripted patient says in answer."""

    @abstractmethod
    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        """The facts that answer any of the questions, word for word and each once."""


@dataclass(frozen=True)
class EmbeddingMatcher(Matcher):
    """A matcher that picks the additional complaints closest in meaning, if any is close."""

    embedder: Embedder
    threshold: float = DEFAULT_THRESHOLD

    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        facts = complaints.additional
        if not questions or not facts:
            return []
        try:
            vectors = await self.embedder.embed([*questions, *facts])
        except CallFailedError as error:
            raise ConsultationAbortedError(
                Ending.SERVER_FAILED, f"the embedder failed: {error}"
            ) from error
        answers = []
        for closeness in vectors[: len(questions)] @ vectors[len(questions) :].T:
            floor = max(self.threshold, closeness.max() - NEAR_BEST)
            ranked = (-closeness).argsort(kind="stable")[:MAX_ANSWERS]
            answers += [facts[index] for index in ranked if closeness[index] >= floor]
        return list(dict.fromkeys(answers))


@dataclass(frozen=True)
class _Part:
    """One thing that a question asks about, or a statement that it asks to confirm."""

    text: str
    is_statement: bool


@dataclass(frozen=True)
class RerankingMatcher(Matcher):
    """Answers each thing that is asked with the fact that a cross-encoder scores highest.

    The facts are the opening's sentences and the additional complaints. The best one is given only
    if it reaches a floor and stands out from the others, or scores so high that it need not.
    """

    reranker: Reranker

    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        facts = [*sentences(complaints.basic), *complaints.additional]
        if not facts:
            return []
        subject = _subject_of(complaints)
        parts = [part for question in questions for part in _parts_of(question, subject)]
        try:
            answers = [await self._answer(part, facts) for part in dict.fromkeys(parts)]
        except CallFailedError as error:
            raise ConsultationAbortedError(
                Ending.SERVER_FAILED, f"the reranker failed: {error}"
            ) from error
        return list(dict.fromkeys(filter(None, answers)))

    async def _answer(self, part: _Part, facts: Sequence[str]) -> str | None:
        passed: list[tuple[float, str]] = []
        for wording in _wordings_of(part):
            # The model takes an age for a duration.
            ageless = "how long" in wording.lower()
            texts = [_AGE.sub("", fact) for fact in facts] if ageless else facts
            scores = await self.reranker.score(wording, texts)
            # Two unrelated scores give one or two facts something to stand out from.
            usual = median([*scores, UNRELATED, UNRELATED])
            standing_out = min(max(usual + ABOVE_MEDIAN, FLOOR), CERTAIN)
            needed = CONFIRMED if part.is_statement else standing_out
            passed += [pair for pair in zip(scores, facts, strict=True) if pair[0] >= needed]
        return max(passed, key=lambda pair: pair[0])[1] if passed else None


def _parts_of(question: str, subject: set[str]) -> list[_Part]:
    """Split a question into clauses and listed items, without its filler words."""
    question = _LEAD_IN.sub("", " ".join(question.split()))
    if statement := _STATEMENT.match(question):
        parts = [_without_subject(statement[1], subject)]
    else:
        parts = []
        for clause in _NEW_CLAUSE.split(question):
            core = _HAVE_YOU.sub("", _ASIDE.sub("", _without_subject(clause, subject)))
            parts += _NEXT_ITEM.split(core)
    bare = (part.strip(" ?\uff1f.,*()") for part in parts)
    return [_Part(f"{text}?", bool(statement)) for text in bare if text]


def _wordings_of(part: _Part) -> list[str]:
    wordings = [part.text]
    for pattern, others in _REWORDINGS.items():
        if not part.is_statement and re.search(pattern, part.text.lower()):
            wordings += others
    return list(dict.fromkeys(wordings))


def _subject_of(complaints: Complaints) -> set[str]:
    """The stems of the words that name the main complaint."""
    mentions = Counter(stem for fact in complaints.additional for stem in _stems(fact))
    frequent = {stem for stem, count in mentions.items() if count >= SUBJECT_MENTIONS}
    return (_stems(complaints.basic) | frequent) - _stems("and are for has have that the with")


def _without_subject(text: str, subject: set[str]) -> str:
    """`text` with "it" for "the rash" or "these spots", which would match any fact naming them."""
    kept, start = "", 0
    for reference in _REFERENCE.finditer(text):
        end = reference.end()
        any_word = not reference[1]  # whatever follows "these" has been spoken of
        while (word := _NEXT_WORD.match(text, end)) and (any_word or _stems(word[1]) & subject):
            end, any_word = word.end(), False
        if start <= reference.start() and end > reference.end():
            kept, start = f"{kept}{text[start : reference.start()]}it", end
    return kept + text[start:]


def _stems(text: str) -> set[str]:
    return {word.rstrip("s")[:5] for word in re.findall(r"[^\W\d]{3,}", text.lower())}
