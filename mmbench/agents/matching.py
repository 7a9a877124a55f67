"""Finding the facts that answer a doctor's questions, for the scripted patient."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from mmbench.cases.complaints import sentences
from mmbench.consultation.roles import BrokenOffError, Complaints
from mmbench.consultation.transcript import Ending
from mmbench.models.base import CallFailedError
from mmbench.models.embedders import Embedder
from mmbench.models.rerankers import Reranker

# Set for all-MiniLM-L6-v2, on the model-labelled questions in the tests.
DEFAULT_THRESHOLD = 0.3
NEAR_BEST = 0.05
MOST_ANSWERS = 2

DEFAULT_RERANKER = "hf:cross-encoder/ms-marco-MiniLM-L6-v2"
RERANKING_RULE = 1  # runs record it: raise it with any change to RerankingMatcher's answers


class Matcher(ABC):
    """Chooses what a scripted patient says in answer."""

    @abstractmethod
    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        """The facts that answer any of the questions, word for word and each once."""


@dataclass(frozen=True)
class EmbeddingMatcher(Matcher):
    """Answers with the additional complaints closest in meaning, if any is close."""

    embedder: Embedder
    threshold: float = DEFAULT_THRESHOLD

    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        facts = complaints.additional
        if not questions or not facts:
            return []
        try:
            vectors = await self.embedder.embed([*questions, *facts])
        except CallFailedError as error:
            raise BrokenOffError(Ending.SERVER_FAILED, f"the embedder failed: {error}") from error
        answers = []
        for closeness in vectors[: len(questions)] @ vectors[len(questions) :].T:
            floor = max(self.threshold, closeness.max() - NEAR_BEST)
            ranked = (-closeness).argsort(kind="stable")[:MOST_ANSWERS]
            answers += [facts[index] for index in ranked if closeness[index] >= floor]
        return list(dict.fromkeys(answers))


@dataclass(frozen=True)
class RerankingMatcher(Matcher):
    """Answers with the complaints and sentences of the opening that a cross-encoder picks."""

    reranker: Reranker

    async def answers(self, questions: Sequence[str], complaints: Complaints) -> list[str]:
        facts = [*sentences(complaints.basic), *complaints.additional]
        answers = []
        for question in questions if facts else ():
            try:
                scores = await self.reranker.score(question, facts)
            except CallFailedError as error:
                detail = f"the reranker failed: {error}"
                raise BrokenOffError(Ending.SERVER_FAILED, detail) from error
            if max(scores) >= median(scores) + 2:
                answers.append(facts[scores.index(max(scores))])
        return list(dict.fromkeys(answers))
