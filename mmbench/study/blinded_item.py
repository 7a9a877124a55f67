"""What a rater sees of one response. Nothing in it tells which system wrote it."""

from pydantic import BaseModel

from mmbench.consultation.rubric import Criterion

DIAGNOSIS = "diagnosis_text"  # the answer key of a typed diagnosis; other keys are criteria


class BlindedItem(BaseModel, frozen=True):
    """One response as a rater sees it, with the questions about it.

    `context` holds (heading, text) pairs, and `turns` (speaker, text) pairs. `prompt`, if set,
    asks for a typed diagnosis, for which `suggestions` may be offered.
    """

    context: tuple[tuple[str, str], ...] = ()
    turns: tuple[tuple[str, str], ...] = ()
    criteria: tuple[Criterion, ...] = ()
    prompt: str = ""
    suggestions: tuple[str, ...] = ()

    @property
    def asks(self) -> tuple[str, ...]:
        """The answer keys that a complete rating has."""
        return (*(each.id for each in self.criteria), *([DIAGNOSIS] if self.prompt else []))
