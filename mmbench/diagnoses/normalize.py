"""Normalising names, and finding known phrases in them."""

import re
import tomllib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mmbench.diagnoses.markup import strip_markup

Words = tuple[str, ...]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese: each character is a word
_MARKS = "\u0300-\u036f\u064b-\u065f\u0900-\u0dff\u0e00-\u0eff"  # parts of words that \w misses
_LETTER = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])"
TOKEN = re.compile(
    rf"[a-z]/[a-z]\b|{_LETTER}+(?:'{_LETTER}+)*|[{_UNSPACED}]"
    r"|[,;:?!|+&/=()\[\]{}、。]|\.(?!\w)|(?<!\S)-(?!\S)"
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys('*_`#"“”', " ")
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4", "'")
    | dict.fromkeys("\u2010\u2011\u2013", "-")
    | dict.fromkeys("\u00ad\u200b\ufeff", "")
    | dict.fromkeys("\n\r\u2028•", "; ")
    | {"\u2014": " - ", "æ": "ae", "œ": "oe"}
)
_SPELLING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"['/]|(?<=[a-z])[\u0300-\u036f]+", ""),
        (r"(?<=...)oses$", "osis"),
        (r"(?<=...)iases$", "iasis"),
        (r"(?<=..)ies$", "y"),
        (r"(ss|sh|ch|x)es$", r"\1"),
        (r"(?<=.[^isu])s$", ""),
        (r"(?<=..)ae$", "a"),
        (r"[ao]e(?=.)", "e"),
        (r"(?<=...)our", "or"),
        (r"(?<=...)is(?=ed$|ation$)", "iz"),
    ]
]


def fold(text: str) -> str:
    """Text in lower case, without markup or typographic variants, but still readable."""
    # Twice, as normalising spoils some of these characters, and gives others: full-width ones.
    normal = unicodedata.normalize("NFKC", strip_markup(text).translate(_TYPOGRAPHY))
    return " ".join(normal.lower().translate(_TYPOGRAPHY).split())


@lru_cache(maxsize=100_000)
def stem(token: str) -> str:
    """One spelling for a word's plural, possessive, accented and British forms."""
    word = unicodedata.normalize("NFD", token.casefold())
    for pattern, replacement in _SPELLING:
        word = pattern.sub(replacement, word)
    return word or token


def words_of(text: str) -> Words:
    """A text's stems. Punctuation is kept, since "acne, rosacea" is not "acne rosacea"."""
    return tuple(map(stem, TOKEN.findall(fold(text))))


def key_of(words: Iterable[str]) -> str:
    """A key that is equal for two spellings of a name: "chicken pox" and "chickenpox"."""
    return "".join(word for word in words if word not in "-.。()[]")


_WORDING = tomllib.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))
CUES = {words_of(cue): role for role, cues in _WORDING["cues"].items() for cue in cues.split()}
_BROAD, _EVERYDAY, HEDGES, VAGUE, NAMED, BLANK, _DISEASES, _QUALIFIERS = (
    frozenset(key_of(words_of(entry)) for entry in _WORDING[name].split())
    for name in ("broad", "everyday", "hedges", "vague", "named", "blank", "diseases", "qualifiers")
)
ASSERTING = HEDGES.union(words_of(_WORDING["asserting"]))
REFERRING = frozenset(words_of(_WORDING["referring"]))
_ADJECTIVE_ENDINGS = tuple(_WORDING["adjective_endings"].split())
_DISEASE_ENDINGS = tuple(_WORDING["disease_endings"].split())
_UNORDERED = frozenset(["of", "the", "on", "in", "and", "or", *",;:./-()[]"])
_CODE = re.compile(r"[a-z]|[a-z]?\d\w*")


def is_qualifier(word: str) -> bool:
    return word in _QUALIFIERS or word in HEDGES or bool(_CODE.fullmatch(word))


def is_plain(word: str) -> bool:
    """Whether a word is a qualifier or an adjective, and so no diagnosis by itself."""
    return is_qualifier(word) or word in BLANK or word.endswith(_ADJECTIVE_ENDINGS)


def is_disease(word: str) -> bool:
    named = word in _DISEASES or word.endswith(_DISEASE_ENDINGS)
    return named and word not in VAGUE and word not in _QUALIFIERS


def _bag(words: Sequence[str]) -> list[str]:
    """The distinct words, plus "word*" for each repeat, as in "varicella (varicella zoster)"."""
    return [*dict.fromkeys(words), *(f"{word}*" for word, n in Counter(words).items() if n > 1)]


class Phrase:
    """A diagnosis's name, one of its synonyms, or a look-alike that it excludes."""

    def __init__(self, text: str, label: str, *, excluded: bool = False) -> None:
        self.label = label
        self.excluded = excluded
        self.words = words_of(text)
        self.key = key_of(self.words)
        self.bag = frozenset(_bag([w for w in self.words if w not in _UNORDERED] or self.words))
        self.core = frozenset(w for w in self.bag if not is_qualifier(w) and w not in VAGUE)
        synonym = text != label and not excluded
        abbreviation = len(self.key) <= 3 and self.key.isascii()
        self.everyday = synonym and (abbreviation or self.key in _EVERYDAY)
        self.weak = self.everyday or (synonym and self.key in _BROAD)

    def beats(self, other: "Phrase") -> bool:
        """Whether this is more specific, as "herpes zoster" is than "oral herpes"."""
        return other.bag < self.bag or (other.core < self.core and bool(other.bag & self.bag))


@dataclass(frozen=True)
class Found:
    """The labels found in a name. `explained` holds the words that matched a phrase."""

    labels: Words = ()
    weak: bool = False  # the labels rest on abbreviations, everyday or broad words
    excluded: bool = False
    explained: frozenset[str] = frozenset()


class PhraseIndex:
    """An index for finding phrases among words."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self.exact: dict[str, Phrase] = {}
        self._starting: dict[str, list[Phrase]] = defaultdict(list)
        self._holding: dict[str, list[Phrase]] = defaultdict(list)
        # One diagnosis may exclude what another claims. The claim comes first, and so holds.
        for phrase in sorted(phrases, key=lambda phrase: (-len(phrase.words), phrase.excluded)):
            known = self.exact.setdefault(phrase.key, phrase)
            if known.excluded and not phrase.excluded:
                self.exact[phrase.key] = phrase
            self._starting[phrase.words[0]].append(phrase)
            self._holding[max(sorted(phrase.bag), key=len)].append(phrase)

    def label(self, text: str) -> str | None:
        """The label if the whole text is a name or a synonym."""
        phrase = self.exact.get(key_of(words_of(text)))
        return phrase.label if phrase and not phrase.excluded else None

    def scan(self, words: Words) -> Iterator[tuple[int, Phrase]]:
        """Phrases written out in order, with their positions. None lies inside another."""
        reached = 0
        for start, word in enumerate(words):
            for phrase in self._starting.get(word, ()):
                end = start + len(phrase.words)
                if end > reached and words[start:end] == phrase.words:
                    reached = end
                    yield start, phrase
                    break

    def find(self, words: Sequence[str]) -> Found:
        """The most specific phrases in one name, whatever the order of its words."""
        ordered = _bag(words)
        bag = frozenset(ordered)
        if (whole := self.exact.get(key_of(words))) and not whole.excluded:
            return Found((whole.label,), whole.weak, explained=bag)
        hits = [p for word in ordered for p in self._holding.get(word, ()) if p.bag <= bag]
        explained = frozenset(word for hit in hits for word in hit.bag)
        best = [hit for hit in hits if not any(other.beats(hit) for other in hits)]
        bars = [hit for hit in best if hit.excluded]
        best = [p for p in best if not any(b.label == p.label and b.bag & p.bag for b in bars)]
        strong = [hit for hit in best if not hit.weak]
        rest = set(words) - explained
        if any(map(is_disease, rest)):  # "herpes encephalitis", "acne scar"
            best = []
        elif strong or not all(is_qualifier(word) or word in VAGUE for word in rest):
            best = strong
        labels = tuple(dict.fromkeys(hit.label for hit in best))
        return Found(labels, bool(labels) and not strong, bool(bars), explained)
