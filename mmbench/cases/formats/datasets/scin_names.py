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
    owners = {_key(name): key for key, names in spellings.items() for name in names}
    owners |= {key: key for key in spellings}
    excludes: dict[str, list[str]] = {}
    for entry in offered:
        if key := owners.get(_key(entry.name)):
            spellings[key] += [s for s in entry.synonyms if owners.setdefault(_key(s), key) == key]
            excludes.setdefault(key, []).extend(entry.excludes)
    return DiagnosisList(
        Diagnosis(
            _CODING.sub("", names[0]),
            "dermatology",
            synonyms=tuple(names),
            excludes=tuple(name for name in excludes.get(key, ()) if _key(name) not in owners),
        )
        for key, names in sorted(spellings.items())
    )


def _key(name: str) -> str:
    return key_of(words_of(name))
