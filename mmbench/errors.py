"""Errors that a user can act on. Any other exception is a bug."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MAX_PROBLEMS_SHOWN = 200


class MmbenchError(Exception):
    """Base of the errors whose message is meant for the user."""


class InputError(MmbenchError):
    """A file, flag or setting is wrong. Nothing was changed."""


class InvalidFileError(InputError):
    """A file cannot be used. `problems` lists all that is wrong, to be fixed in one go."""

    def __init__(self, source: object, problems: Sequence[str]) -> None:
        super().__init__(source, problems)
        self.source = str(source)
        self.problems = list(problems)

    def __str__(self) -> str:
        lines = self.problems[:MAX_PROBLEMS_SHOWN]
        if len(self.problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"and {len(self.problems) - MAX_PROBLEMS_SHOWN} more")
        return "\n  ".join([f"{self.source} cannot be used:", *lines])


class StoppedError(MmbenchError):
    """The work cannot go on for now. What is finished is kept, and the same command resumes."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likeliest spelling, or the choices."""
    choices = list(known)
    if close := get_close_matches(word.casefold(), choices, n=1):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(choices)}" if 0 < len(choices) <= 12 else ""
