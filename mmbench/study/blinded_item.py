"""All that a rater may see of a response. Nothing in it tells which system wrote it."""

from pydantic import BaseModel

from mmbench.consultation.rubric import Criterion

DIAGNOSIS = "diagnosis_text"  # where a typed diagnosis is kept, beside the criteria


class BlindedItem(BaseModel, frozen=True):
    """`context` holds headings with their text, and `turns` speakers with theirs.

    `prompt`, if set, asks for a typed diagnosis, for which `suggestions` may be offered.
    """

    context: tuple[tuple[str, str], ...] = ()
    turns: tuple[tuple[str, str], ...] = ()
    criteria: tuple[Criterion, ...] = ()
    prompt: str = ""
    suggestions: tuple[str, ...] = ()

    @property
    def asks(self) -> tuple[str, ...]:
        """The keys of a complete answer."""
        return (*(each.id for each in self.criteria), *([DIAGNOSIS] if self.prompt else []))
