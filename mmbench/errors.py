"""Errors that a user can act on. Any other exception is a bug."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

FAULTS_SHOWN = 200


class MmbenchError(Exception):
    """Base of the errors whose message is meant for the user."""


class InputError(MmbenchError):
    """A file, flag or setting is wrong. Nothing was changed."""


class InvalidFileError(InputError):
    """Everything that is wrong with one file, so that it can be mended in one go."""

    def __init__(self, source: object, faults: Sequence[str]) -> None:
        super().__init__(source, faults)
        self.source = str(source)
        self.faults = list(faults)

    def __str__(self) -> str:
        lines = self.faults[:FAULTS_SHOWN]
        if len(self.faults) > FAULTS_SHOWN:
            lines.append(f"and {len(self.faults) - FAULTS_SHOWN} more")
        return "\n  ".join([f"{self.source} cannot be used:", *lines])


class StoppedError(MmbenchError):
    """The work cannot go on for now. What is finished is kept, and the same command resumes."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word: its likeliest spelling, or the choices."""
    choices = list(known)
    if close := get_close_matches(word.casefold(), choices, n=1):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 12 else ""
