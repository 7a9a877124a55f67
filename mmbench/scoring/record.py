"""A consultation together with what is needed to score it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mmbench.cases.case import Case
from mmbench.cases.cues import Cue
from mmbench.consultation.rubric import Rating
from mmbench.diagnoses.icd.link import Link
from mmbench.scoring.transcript_stats import TranscriptStats

NOT_RUN = "not_run"
TOLD = "told"
Verdict = Literal["faithful", "invented", "contradicting", "small_talk"]


class Key(NamedTuple):
    """Names one consultation. The temperament is empty where no patient takes part."""

    arm: str
    case_id: str
    temperament: str
    repeat: int


class Flag(NamedTuple):
    """A sign that a consultation went wrong. `turn` counts from 0, or is None for no turn."""

    kind: str
    turn: int | None = None


@dataclass(frozen=True, slots=True)
class Donor:
    """The case whose photo the doctor sees under the photo treatment `swapped`."""

    case_id: str
    diagnoses: tuple[str, ...]
    photo_sha256: str


@dataclass(frozen=True, slots=True)
class FactCheck:
    """Two findings for each reply of the patient, and one for each additional complaint."""

    verdicts: tuple[Verdict, ...] = ()
    by_paper: tuple[bool, ...] = ()
    drawn_out: tuple[bool, ...] = ()
    threshold: float | None = None
    failure: str = ""


@dataclass(frozen=True, slots=True)
class Record:
    """One stored consultation: its `key`, `case` and `ratings` (by assessor, then task).

    `consultation` has its `turns`, `ending` and `conclusion`, and is None until it is played.
    """

    key: Key
    case: Case
    consultation: TranscriptStats | None
    ratings: Mapping[str, Mapping[str, Rating]] = field(default_factory=dict)
    cues: tuple[Cue, ...] = ()
    facts: FactCheck | None = None
    flags: tuple[Flag, ...] = ()
    links: Mapping[str, Link] = field(default_factory=dict)  # the whole run's, by name
    donor: Donor | None = None  # only where the photo is swapped

    @property
    def ending(self) -> str:
        return self.consultation.ending.value if self.consultation else NOT_RUN

    @property
    def filed(self) -> tuple[str, ...]:
        conclusion = self.consultation.conclusion if self.consultation else None
        return conclusion.diagnoses if conclusion else ()

    def told(self, assessor: str) -> tuple[str, ...]:
        rating = self.rating(assessor, TOLD)
        return rating.diagnoses if rating else ()

    def named_links(self) -> Iterator[tuple[str, str, Link]]:
        """Whether a name is true, told or filed, then the name, then its link."""
        told = [name for assessor in self.ratings for name in self.told(assessor)]
        for kind, names in {"true": self.case.diagnoses, TOLD: told, "filed": self.filed}.items():
            yield from ((kind, n, self.links[n]) for n in dict.fromkeys(names) if n in self.links)

    def rating(self, assessor: str, task: str) -> Rating | None:
        return self.ratings.get(assessor, {}).get(task)
