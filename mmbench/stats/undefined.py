"""The error for a statistic that cannot be computed from its data."""

from mmbench.errors import MmbenchError


class UndefinedError(MmbenchError):
    """A statistic is undefined. The message says why, and is shown in place of the number."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UndefinedError(reason)
