"""The reference doctor: a baseline that learns from past cases and uses no language model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmbench.agents.findings import Findings, Floats, History, clauses, denies
from mmbench.cases.complaints import sentences
from mmbench.cases.cues import Cue
from mmbench.consultation.roles import Intake, Utterance
from mmbench.consultation.transcript import DOCTOR, Conclusion, Turn

RULE = 1  # runs record it; raise it with any change to what this doctor says
MAX_QUESTIONS = 8
MAX_FILED = 3
SURE_ENOUGH = 0.98
MIN_GAIN = 0.005  # in nats
CONFIRMS = 0.8  # the chance that a patient who has a finding says so when asked
CUE_ODDS = (20.0, 4.0, 2.0)  # by rank, against a diagnosis that is no cue
MIN_CUE_PROBABILITY = 0.01  # so that the history can overrule a classifier that is sure

_YES = re.compile(
    r".*\b(?:yes|yeah|yep)\b.*|(?:that.s |that is )?(?:right|correct|true)"
    r"|indeed|exactly|absolutely|definitely|(?:i|it|they) (?:do|does|did|have|has|am|is|are|would)"
)
_SECOND_PERSON = {
    **{"i am": "you are", "i'm": "you're", "i was": "you were", "i": "you"},
    **{"me": "you", "my": "your", "mine": "yours", "myself": "yourself"},
}
_FIRST_PERSON = re.compile(rf"\b(?:{'|'.join(_SECOND_PERSON)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Belief:
    """What the doctor knows so far. `covered` marks statements already asked about or made."""

    probabilities: Floats
    covered: NDArray[np.bool_]
    questions_asked: int
    told: bool


class ReferenceDoctor:
    """A doctor that asks what best separates the diagnoses, then tells and files the likeliest.

    It keeps no state about a consultation, and never looks at the photo.
    """

    def __init__(self, histories: Sequence[History], seed: int) -> None:
        self._findings = Findings(histories, seed)
        self._questions = [as_question(statement) for statement in self._findings.statements]
        self._numbers = {question: n for n, question in enumerate(self._questions)}

    async def reply(self, intake: Intake, turns: Sequence[Turn]) -> Utterance:
        belief = self._belief(intake, turns)
        ranked = self._ranked(belief)
        name = ranked[0][0]
        if belief.told:
            return Utterance(f"I still think that it is {name}. Take care.")
        notes = ", ".join(f"{each} {probability:.0%}" for each, probability in ranked)
        # One reply is kept for telling the diagnosis.
        room = MAX_QUESTIONS if intake.max_replies is None else intake.max_replies - 1
        if belief.questions_asked < min(room, MAX_QUESTIONS) and (asked := self._question(belief)):
            return Utterance(asked, notes)
        return Utterance(f"You most likely have {name}. Please have it examined in person.", notes)

    async def conclude(self, intake: Intake, turns: Sequence[Turn]) -> Conclusion:
        ranked = self._ranked(self._belief(intake, turns))
        probability = ranked[0][1] if intake.asks_probability else None
        return Conclusion(tuple(name for name, _ in ranked), probability=probability)

    def _belief(self, intake: Intake, turns: Sequence[Turn]) -> _Belief:
        """Weigh the turns up to the told diagnosis, so that the filed one is the same."""
        findings, heard = self._findings, sentences(turns[0].text)
        asked: list[int] = []
        told = False
        for turn in turns[1:]:
            if turn.speaker != DOCTOR:
                said = [each for each in sentences(turn.text) if not each.endswith("?")]
                heard += filter(findings.is_familiar, said)
                heard += [findings.statements[n] for n in asked[-1:] if _agrees(said)]
            elif told := turn.text not in self._numbers:
                break
            else:
                asked.append(self._numbers[turn.text])
        stated = findings.stated_in(heard)
        unconfirmed = findings.rates[[number for number in asked if not stated[number]]]
        scores = findings.log_odds(heard) + np.log1p(-CONFIRMS * unconfirmed).sum(axis=0)
        odds = np.exp(scores - scores.max()) * _cue_odds(intake.cues, findings.diagnoses)
        covered = stated | findings.stated_in([findings.statements[n] for n in asked])
        return _Belief(odds / odds.sum(), covered, len(asked), told)

    def _ranked(self, belief: _Belief) -> list[tuple[str, float]]:
        order = np.argsort(-belief.probabilities, kind="stable")[:MAX_FILED]
        return [(self._findings.diagnoses[n], float(belief.probabilities[n])) for n in order]

    def _question(self, belief: _Belief) -> str | None:
        """The question with the greatest expected information gain, if any is worth asking."""
        if belief.probabilities.max() >= SURE_ENOUGH or belief.covered.all():
            return None
        yes = CONFIRMS * self._findings.rates
        gains = _entropy(yes @ belief.probabilities) - _entropy(yes) @ belief.probabilities
        # Rounded, so that the last digits of a sum cannot break a tie.
        gains = np.where(belief.covered, 0, gains).round(6)
        return self._questions[gains.argmax()] if gains.max() >= MIN_GAIN else None


def as_question(statement: str) -> str:
    """Turn one patient's statement into a question for another."""
    text = " ".join(statement.split()).rstrip(".!? ")
    text = _FIRST_PERSON.sub(lambda found: _SECOND_PERSON[found[0].casefold()], text)
    text = text if text[:2].isupper() and " " not in text[:2] else text[:1].lower() + text[1:]
    whole_sentence = statement.endswith(".")
    return f"Would you say that {text}?" if whole_sentence else f"Do you have this: {text}?"


def _agrees(said: Sequence[str]) -> bool:
    """Whether the reply has a yes before any no."""
    for clause in clauses(" ".join(said)):
        if denies(clause) or _YES.fullmatch(clause):
            return not denies(clause)
    return False


def _cue_odds(cues: Sequence[Cue], diagnoses: Sequence[str]) -> Floats:
    """How strongly the cues favour each diagnosis: by their probabilities, or else their order."""
    given = {cue.diagnosis: cue.probability for cue in cues if cue.probability is not None}
    if not given:
        by_rank = {cue.diagnosis: odds for cue, odds in zip(cues, CUE_ODDS, strict=False)}
        return np.array([by_rank.get(name, 1.0) for name in diagnoses])
    rest = (1 - sum(given.values())) / max(len(diagnoses) - len(given), 1)
    return np.maximum([given.get(name, rest) for name in diagnoses], MIN_CUE_PROBABILITY)


def _entropy(chance: Floats) -> Floats:
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)
