"""A name's place in a table of codes."""

from dataclasses import dataclass

ICD_10, ICD_9 = "ICD-10-CM", "ICD-9-CM"


@dataclass(frozen=True, slots=True)
class Link:
    """`code` has no dot, and is None if no title scored well enough. `score` runs from 0 to 1.

    `candidates` are the codes of the best fuzzy matches, for the rule of AI Hospital's authors.
    """

    code: str | None
    title: str
    score: float
    candidates: tuple[str, ...] = ()
    own_table: bool = False

    @property
    def disease(self) -> str | None:
        """Below its category a built-in link follows the wording. A user's codes stand whole."""
        return self.code if self.own_table or self.code is None else category(self.code)


def category(code: str) -> str:
    """The first three characters, which for an ICD-9 E code is one short of its real category."""
    return code[:3]
