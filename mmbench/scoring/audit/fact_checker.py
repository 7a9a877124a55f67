"""Whether a patient kept to the case's facts: by the paper's rule, and by ours."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from mmbench.cases.complaints import sentences
from mmbench.files import Settings, read_toml, validate
from mmbench.models.embedders import Embedder
from mmbench.scoring.record import FactCheck, Verdict
from mmbench.stats.scores import Floats

PAPER_THRESHOLD = 0.8
FACTS_CONSULTED = 2
NEAR_BEST = 0.1
WORST_FIRST: tuple[Verdict, ...] = ("contradicting", "invented", "faithful", "small_talk")

# Given a fact and a sentence: "entailment", "contradiction" or "neutral".
Infer = Callable[[str, str], Awaitable[str]]

_DENIAL = re.compile(r"(?i)\b(?:no|not|never|none|nothing|nobody)\b|n['\u2019]t\b")


class Examples(Settings):
    """Replies of one patient, by their label."""

    facts: tuple[str, ...]
    faithful: tuple[str, ...]
    invented: tuple[str, ...]
    contradicting: tuple[str, ...] = ()
    small_talk: tuple[str, ...] = ()


class Anchors(Settings):
    small_talk: tuple[str, ...]
    clinical: tuple[str, ...]
    patients: tuple[Examples, ...]


@cache
def anchors() -> Anchors:
    path = Path(__file__).with_name("factuality.toml")
    return validate(Anchors, read_toml(path), path)


@dataclass(frozen=True)
class FactChecker:
    """Checks replies against a case's facts. `prefix` is embedded before each reply."""

    embedder: Embedder
    prefix: str
    threshold: float
    small_talk: Floats
    clinical: Floats

    @classmethod
    async def fitted(cls, embedder: Embedder, prefix: str = "") -> "FactChecker":
        """A checker whose threshold best separates the built-in faithful and invented replies."""
        given = anchors()
        chat = (await embedder.embed(given.small_talk)).astype(float)
        clinical = (await embedder.embed(given.clinical)).astype(float)
        draft = cls(embedder, prefix, 0, chat, clinical)
        faithful: list[float] = []
        invented: list[float] = []
        for patient in given.patients:
            facts = (await embedder.embed(patient.facts)).astype(float)
            for best, replies in ((faithful, patient.faithful), (invented, patient.invented)):
                best += (await draft._vectors(replies) @ facts.T).max(axis=1).tolist()
        return replace(draft, threshold=_best_threshold(faithful, invented))

    async def check(
        self, basic: str, additional: Sequence[str], replies: Sequence[str], infer: Infer | None
    ) -> FactCheck:
        texts = [basic, *additional]
        facts = (await self.embedder.embed(texts)).astype(float)
        verdicts, drawn_out = [], set()
        for reply in replies:
            found: set[Verdict] = {"small_talk"}
            for sentence in sentences(reply):
                verdict, told = await self._sentence(sentence, texts, facts, infer)
                found.add(verdict)
                drawn_out.update(told)
            verdicts.append(min(found, key=WORST_FIRST.index))
        closest = [(facts @ vector).max() for vector in await self._vectors(replies)]
        return FactCheck(
            verdicts=tuple(verdicts),
            by_paper=tuple(bool(cosine >= PAPER_THRESHOLD) for cosine in closest),
            drawn_out=tuple(number in drawn_out for number in range(1, len(texts))),
            threshold=self.threshold,
        )

    async def _sentence(
        self, sentence: str, texts: Sequence[str], facts: Floats, infer: Infer | None
    ) -> tuple[Verdict, list[int]]:
        """The verdict, and the facts that the sentence tells."""
        if sentence.rstrip("\"'*) ").endswith(("?", "\uff1f")):
            return "small_talk", []
        [vector] = await self._vectors([sentence])
        closeness = facts @ vector
        best = closeness.max()
        if (self.small_talk @ vector).max() > max(best, (self.clinical @ vector).max()):
            return "small_talk", []
        nearest = np.argsort(-closeness, kind="stable")[:FACTS_CONSULTED].tolist()
        relations = []
        for number in nearest if infer else ():
            assert infer is not None
            relations.append(await infer(texts[number], sentence))
            if relations[-1] == "entailment":
                return "faithful", [number]
        if best < self.threshold:
            # Denying what the facts do not mention is what the patient is told to do.
            return "small_talk" if _DENIAL.search(sentence) else "invented", []
        if relations[:1] == ["contradiction"]:
            return "contradicting", []
        floor = max(self.threshold, best - NEAR_BEST)
        return "faithful", np.flatnonzero(closeness >= floor).tolist()

    async def _vectors(self, texts: Sequence[str]) -> Floats:
        return (await self.embedder.embed([self.prefix + text for text in texts])).astype(float)


def _best_threshold(high: Sequence[float], low: Sequence[float]) -> float:
    """The cut with the best balanced accuracy; of several, the middle one."""
    values = np.sort([*high, *low])
    cuts = (values[1:] + values[:-1]) / 2
    merit = np.array([np.mean(np.array(high) >= c) + np.mean(np.array(low) < c) for c in cuts])
    return float(np.median(cuts[np.isclose(merit, merit.max())]))
