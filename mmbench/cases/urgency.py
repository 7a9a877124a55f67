"""The levels of urgency, and reading them as people write them."""

import re
from collections.abc import Sequence

from mmbench.errors import InputError
from mmbench.tables.parse_values import keyword

URGENCIES = ("self-care", "routine", "soon", "emergency")  # from the least urgent
# "Urgent" is left out: some mean today by it, and others now.
_OTHER_NAMES = {
    "self-care": ("sc", "home care"),
    "routine": ("routine care",),
    "soon": ("ne", "non-emergency", "non-emergent", "non-emergency care", "non-emergent care"),
    "emergency": ("em", "emergent", "emergency care", "emergent care"),
}
_IGNORED = re.compile(r"""[\s_*`"'\u201c\u201d!-]""")
_LEVELS = {_IGNORED.sub("", n): level for level in URGENCIES for n in (level, *_OTHER_NAMES[level])}
_NAME = "|".join(sorted(_LEVELS, key=len, reverse=True))
_SEVERAL = re.compile(rf"({_NAME})(?:to|or|and|[,;/|.]*)")


def level_of(text: str) -> str | None:
    """The one level that a text names, or None."""
    return _LEVELS.get(_IGNORED.sub("", keyword(text)))


def range_of(texts: Sequence[str]) -> tuple[str, ...]:
    """All levels from the lowest to the highest that these name, as in "routine to soon"."""
    places = []
    for text in filter(None, texts):
        plain = _IGNORED.sub("", keyword(text))
        if not plain or _SEVERAL.sub("", plain):
            raise InputError(
                f"unknown urgency '{text[:40]}'; write one of {', '.join(URGENCIES)}, "
                "or a range such as 'routine to soon'"
            )
        places += [URGENCIES.index(_LEVELS[name]) for name in _SEVERAL.findall(plain)]
    return URGENCIES[min(places) : max(places) + 1] if places else ()


def range_name(levels: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys([*levels[:1], *levels[-1:]]))
