"""The labels written into sheets and surveys, and matching them when the answers return."""

import html
import re
from collections.abc import Iterable

from mmbench.consultation.rubric import Criterion
from mmbench.tables.parse_values import keyword

CODE, POSITION, NOT_ASKED = "code", "response", "not asked"


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip()


def folded(text: str) -> str:
    """Normalise a label, undoing what survey tools, spreadsheets and typists change."""
    return keyword(one_line(html.unescape(text)))


def choices(criterion: Criterion) -> dict[int, str]:
    return {score: one_line(f"{score} - {word}") for score, word in criterion.scale.items()}


def key_among(keys: Iterable[str], written: str) -> str | None:
    """The key that `written` means, or None if it matches none or several."""
    alike = [key for key in keys if folded(key) == folded(written)]
    return alike[0] if len(alike) == 1 else written if written in alike else None
