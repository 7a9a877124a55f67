"""The result of linking a name to an ICD code."""

from dataclasses import dataclass

ICD_10, ICD_9 = "ICD-10-CM", "ICD-9-CM"


@dataclass(frozen=True, slots=True)
class Link:
    """The code found for a name.

    `code` has no dot, and is None if no title scored well enough. `score` runs from 0 to 1.
    `candidates` are the codes of the best fuzzy matches, for the rule of AI Hospital's authors.
    """

    code: str | None
    title: str
    score: float
    candidates: tuple[str, ...] = ()
    own_table: bool = False

    @property
    def disease(self) -> str | None:
        """The code to compare: a built-in code's category, or the whole of a user's code."""
        return self.code if self.own_table or self.code is None else category(self.code)


def category(code: str) -> str:
    """The first three characters, which for an ICD-9 E code is one short of its real category."""
    return code[:3]
