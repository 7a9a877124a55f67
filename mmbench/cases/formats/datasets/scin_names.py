"""SCIN's list of diagnoses, made from the names in its table of labels."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList, load_diagnoses
from mmbench.diagnoses.normalize import key_of, words_of

# The wording of a terminology, which no doctor would write: "O/E - ", "HK - ", ", NOS".
_CODING = re.compile(r"^(?:O/E|On examination|[A-Z]{2,4}) - |, NOS$| \(disorder\)$")


@lru_cache(2)
def diagnosis_list(published: frozenset[str]) -> DiagnosisList:
    """An entry for each name, less its coding. Spellings of one name become one entry.

    Synonyms come from our own table and the built-in list. One that is itself a published name
    stays a diagnosis of its own, as the dermatologists kept them apart.
    """
    spellings: dict[str, list[str]] = {}
    for name in sorted(published, key=lambda name: (len(name), name)):
        spellings.setdefault(_key(_CODING.sub("", name)), []).append(name)
    own = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    offered = [
        *(Diagnosis(name, synonyms=tuple(text.split("; "))) for name, text in own.items()),
        *load_diagnoses().entries,
    ]
    taken = {*spellings, *map(_key, published)}
    excludes: dict[str, list[str]] = {}
    for entry in offered:
        names = (entry.name, *entry.synonyms)
        if key := next((key for key in map(_key, names) if key in spellings), None):
            spellings[key] += [name for name in names if _key(name) not in taken]
            taken.update(map(_key, names))
            excludes.setdefault(key, []).extend(entry.excludes)
    return DiagnosisList(
        Diagnosis(
            _CODING.sub("", names[0]),
            "dermatology",
            synonyms=tuple(names),
            excludes=tuple(name for name in excludes.get(key, ()) if _key(name) not in taken),
        )
        for key, names in sorted(spellings.items())
    )


def _key(name: str) -> str:
    return key_of(words_of(name))
