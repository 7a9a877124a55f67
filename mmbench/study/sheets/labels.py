"""The words that sheets and surveys go out with, and by which their answers are known again."""

import html
import re
from collections.abc import Iterable

from mmbench.consultation.rubric import Criterion
from mmbench.tables.parse_values import keyword

CODE, POSITION, NOT_ASKED = "code", "response", "not asked"


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip()


def folded(text: str) -> str:
    """Without what survey tools, spreadsheets and typists change."""
    return keyword(one_line(html.unescape(text)))


def choices(criterion: Criterion) -> dict[int, str]:
    return {score: one_line(f"{score} - {word}") for score, word in criterion.scale.items()}


def key_among(keys: Iterable[str], written: str) -> str | None:
    alike = [key for key in keys if folded(key) == folded(written)]
    return alike[0] if len(alike) == 1 else written if written in alike else None
