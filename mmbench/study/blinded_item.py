"""What a rater sees of one response. Nothing in it tells which system wrote it."""

from pydantic import BaseModel

from mmbench.consultation.rubric import Criterion
from mmbench.consultation.rubric_files import TYPED_DIAGNOSIS

DIAGNOSIS = TYPED_DIAGNOSIS  # the answer key of a typed diagnosis; other keys are criteria


class BlindedItem(BaseModel, frozen=True):
    """One response as a rater sees it, with the questions about it.

    `context` holds (heading, text) pairs, and `turns` (speaker, text) pairs. `prompt`, if set,
    asks for a typed diagnosis, which must be one of `suggestions` if there are any.
    """

    context: tuple[tuple[str, str], ...] = ()
    turns: tuple[tuple[str, str], ...] = ()
    criteria: tuple[Criterion, ...] = ()
    prompt: str = ""
    suggestions: tuple[str, ...] = ()

    @property
    def prompt_title(self) -> str:
        """The heading of `prompt`. Only a baseline, which has a list, asks the rater's own view."""
        return "Your diagnosis" if self.suggestions else "Diagnosis that the doctor gave"

    @property
    def asks(self) -> tuple[str, ...]:
        """The answer keys that a complete rating has."""
        return (*(each.id for each in self.criteria), *([DIAGNOSIS] if self.prompt else []))
