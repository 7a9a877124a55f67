"""How near two ICD-10-CM codes are in the hierarchy of chapters, blocks and categories."""

import re
from functools import cache

from mmbench.diagnoses.icd.codebook import tabular_file
from mmbench.diagnoses.icd.link import category


def closeness(first: str, second: str) -> float:
    """1 in the same category, 2/3 in the same block, 1/3 in the same chapter, else 0.

    The block is the narrowest one, such as L20-L30. A category that ICD-10-CM does not have is
    close only to itself.
    """
    first, second = category(first.upper()), category(second.upper())
    if first == second:
        return 1.0
    places = _places()
    if first not in places or second not in places:
        return 0.0
    return sum(a == b for a, b in zip(places[first], places[second], strict=True)) / 3


@cache
def _places() -> dict[str, tuple[int, int]]:
    """Each category's chapter and block. A scan is ten times quicker than parsing the file."""
    places, chapter, block = {}, 0, 0
    marks = re.compile(rb"<(?:(chapter)>|(section) |diag>\s*<name>(\w{3})<)")
    for new_chapter, new_block, name in marks.findall(tabular_file().read_bytes()):
        chapter += bool(new_chapter)
        block += bool(new_block)
        if name:
            places[name.decode()] = (chapter, block)
    return places
