"""Scoring a name against every title by aligning their words, rare words counting most."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Prefix

from mmbench.diagnoses.icd.codebook import CodeEntry
from mmbench.diagnoses.icd.tokenize import TitleTerm, labels_of, terms_of, wording, words_of

Scores = NDArray[np.float64]

TITLE_POWER = 0.35  # a title may say more than the name, but hardly less
BARE_POWER = 1.5  # a title that shares one word with the name must be mostly that word
MISFIT = 0.4  # a title with another letter or numeral, or a rare cause that the name lacks
NAME_LENGTH = 6  # shorter surnames begin other words by chance: Dent, Sever
MEANING = 0.95  # an abbreviation or synonym, beside the very word
OPPOSITE = 0.4  # a word that only one side denies
COMMON = 25  # a word in this many titles is a word in its own right, and rarely a short form
COMPOUND = 0.6  # "neuropathy" in "polyneuropathy"
SHARED = 0.3  # a lower fit is no shared word
_ADJECTIVE = re.compile(r".{3}(?:al|ic|ous|ive|ary|ory|ar|ile)$")
_POSSESSIVE = re.compile(r"\b[A-Z]\w+(?=['\u2019]s\b)")
_PREFIX = re.compile(
    r"(?:poly|mono|intra|peri|organo|osteo|thrombo|broncho|gastro|cerebro)(?=.{5})"
)
_ENDING = re.compile(
    r"(|e|a|al|ar|ary|ic|ical|ia|ial|ian|um|us|ous|i|is|y|ed|ing|ion|ive|ism|t|tic|sis|eal|ac|ine|ment|ation)"
)


class Form(Enum):
    """How much of a word may have been left out."""

    ANY = auto()  # "uncntrld"
    CUT = auto()  # only its end: "malig"
    WHOLE = auto()  # nothing, though its ending may vary
    EXACT = auto()


def _forms(terms: list[TitleTerm]) -> list[Form]:
    """How far each term may be shortened. A lone word or a surname ("Meigs") hardly may."""
    named, qualifiers = wording().named, wording().qualifiers
    telling = sum(not qualifiers.issuperset(term.words) for term in terms)
    forms = []
    for at, term in enumerate(terms):
        word = term.words[0]
        before_noun = at + 1 < len(terms) and terms[at + 1].words[0] in named
        if len(terms) == 1 or term.meanings:
            forms.append(Form.WHOLE)
        elif before_noun and re.search("[aeiouy]", word):
            forms.append(Form.EXACT if telling == 1 and len(word) < NAME_LENGTH else Form.CUT)
        else:
            forms.append(Form.ANY)
    return forms


class TitleIndex:
    """An index of the words in a codebook's entries."""

    def __init__(self, entries: Sequence[CodeEntry]) -> None:
        self.entries = entries
        numbers: dict[str, int] = {}
        cells: list[tuple[int, int, float, bool]] = []
        self._labels: dict[str, dict[int, set[str]]] = {}
        for row, entry in enumerate(entries):
            words = words_of(entry.text)
            for head, label in labels_of(words):
                self._labels.setdefault(head, {}).setdefault(row, set()).add(label)
            heaviest = {w.text: w for w in sorted(words, key=lambda w: w.weight)}
            cells += [
                (numbers.setdefault(text, len(numbers)), row, weight, denied)
                for text, weight, denied in heaviest.values()
            ]
        layout = [("word", "i4"), ("row", "i4"), ("weight", "f8"), ("denied", "?")]
        table = np.array(cells, dtype=layout)
        table = table[np.argsort(table["word"], kind="stable")]
        self._numbers, self._sorted = numbers, sorted(numbers)
        self._compounds: dict[str, list[str]] = {}
        for word in numbers:
            if prefix := _PREFIX.match(word):
                self._compounds.setdefault(word[prefix.end() :], []).append(word)
        # One cell is one word of one title. A word's cells lie together.
        self._rows, self._denied = table["row"].astype(np.intp), table["denied"].copy()
        self._counts = np.bincount(table["word"], minlength=len(numbers))
        self._starts = np.concatenate([[0], np.cumsum(self._counts)])
        self._rarity = np.log(1 + len(entries) / (self._counts + 1 + len(entries) / 3000))
        self._unknown = float(self._rarity.max(initial=1))
        weights = table["weight"] * self._rarity[table["word"]]
        self._shares = weights / np.bincount(self._rows, weights)[self._rows]
        rare = [numbers[word] for word in wording().narrowing if word in numbers]
        self._narrowing = np.flatnonzero(np.isin(table["word"], rare) & (table["weight"] == 1))
        owners = " ".join(name for entry in entries for name in _POSSESSIVE.findall(entry.text))
        self._surnames = {word.text for word in words_of(owners)}
        self._trust = np.array([entry.trust for entry in entries])
        self._similar = lru_cache(maxsize=20_000)(self._find_similar)

    def scores(self, name: str) -> Scores:
        """Each entry's score from 0 to 1: how much of the name and the entry the other covers."""
        explained, total = np.zeros(len(self.entries)), 0.0
        used = np.zeros(len(self._rows))
        terms = list(dict.fromkeys(terms_of(name)))
        shared, sure = np.zeros(len(explained)), np.zeros(len(explained), dtype=bool)
        for term, form in zip(terms, _forms(terms), strict=True):
            fit, rarity = self._fit(term, used, form)
            # A surname is no chance word: "Hashimoto disease" is Hashimoto's thyroiditis.
            surname = form in (Form.CUT, Form.EXACT) and term.words[0] in self._surnames
            shared += (fit >= SHARED) * (2 if surname else 1)
            if term.weight == 1 and not _ADJECTIVE.search(term.words[-1]):
                sure |= fit.round(6) >= MEANING
            explained += term.weight * rarity * fit
            total += term.weight * rarity
        cells = np.flatnonzero(used > 0)
        covered = np.bincount(self._rows[cells], used[cells] * self._shares[cells], len(explained))
        power = np.where(shared > 1, TITLE_POWER, BARE_POWER)
        scores: Scores = explained / (total or 1) * covered**power * self._trust
        scores[self._misfits(name, used)] *= MISFIT
        if sum(term.weight == 1 for term in terms) > 1:
            # One word of several names a disease only if it is a noun, and no guess.
            scores[(shared <= 1) & ~sure] *= MISFIT
        return scores.round(6)

    def _misfits(self, name: str, used: Scores) -> NDArray[np.bool_]:
        misfit = np.zeros(len(self.entries), dtype=bool)
        rows, matched = self._rows[self._narrowing], used[self._narrowing] > 0
        misfit[rows] = True
        misfit[rows[matched]] = False
        labels = set(labels_of(words_of(name)))
        for head in {head for head, _ in labels}:
            ours = {label for other, label in labels if other == head}
            for row, theirs in self._labels.get(head, {}).items():
                misfit[row] |= ours.isdisjoint(theirs)
        return misfit

    def _fit(self, term: TitleTerm, used: Scores, form: Form) -> tuple[Scores, float]:
        """How well each entry holds the term's best reading, and how telling the term is.

        Raises `used` for the titles' words that it matches.
        """
        best, rarities = np.zeros(len(self.entries)), []
        for words in (term.words, *term.meanings):
            literal = words is term.words
            fit, total = np.zeros(len(best)), 0.0
            found = []
            for word in words:
                similar, rarity = self._similar(word, form if literal else Form.WHOLE)
                word_fit = np.zeros(len(best))
                for number, likeness in similar:  # the likest last, so that it stays
                    cells = slice(self._starts[number], self._starts[number + 1])
                    values = np.where(self._denied[cells] == term.denied, 1, OPPOSITE) * likeness
                    word_fit[self._rows[cells]] = values
                    found.append((cells, values))
                fit += rarity * word_fit
                total += rarity
            fit /= total
            if not literal:
                fit *= MEANING * (fit if len(words) > 1 else 1)  # half a phrase means little
            for cells, values in found:
                share = values if literal else values * fit[self._rows[cells]]
                np.maximum(used[cells], share, out=used[cells])
            np.maximum(best, fit, out=best)
            rarities.append(total)
        return best, min(rarities[0], max(rarities[1:], default=rarities[0]))

    def _find_similar(self, word: str, form: Form) -> tuple[list[tuple[int, float]], float]:
        """The titles' words that this one may be, with their likeness, and its rarity."""
        own = self._numbers.get(word)
        similar = {} if own is None else {own: 1.0}
        if form is not Form.EXACT and len(word) > 1 and word.isalpha() and word[0] < "\u3000":
            doubt = 1.0 if own is None else 0.85 if self._counts[own] < COMMON else 0.6
            start, end = (bisect_left(self._sorted, word[0] + last) for last in ("", "\uffff"))
            letters = re.compile("".join(f"[^{letter}]*{letter}" for letter in word))
            for other in self._sorted[start:end]:
                likeness = 0.85 if _same_stem(word, other) else 0.0
                cut = form is Form.CUT and other.startswith(word)
                if cut or (form is Form.ANY and letters.match(other)):
                    likeness = max(likeness, doubt * _as_short_form(word, other))
                if own is None and len(word) > 5:
                    slips = OSA.distance(word, other, score_cutoff=2)
                    if slips <= 1 + (len(word) > 10):
                        likeness = max(likeness, 1 - 0.12 * slips)
                if likeness and other != word:
                    similar[self._numbers[other]] = likeness
            for other in self._compounds.get(word, ()):
                similar.setdefault(self._numbers[other], COMPOUND)
        ranked = sorted(similar.items(), key=lambda item: item[1])
        if not ranked:
            return [], self._unknown
        likely = [number for number, likeness in ranked if likeness >= ranked[-1][1] - 0.16]
        return ranked, float(self._rarity[likely].min())


def _same_stem(first: str, second: str) -> bool:
    if first[:4] != second[:4]:
        return False
    stem = Prefix.similarity(first, second)
    return any(
        _ENDING.fullmatch(first[at:]) and _ENDING.fullmatch(second[at:])
        for at in range(max(stem - 2, 4), stem + 1)
    )


def _as_short_form(short: str, word: str) -> float:
    """`short` holds some of the word's letters in order: "malig", "uncntrld", "fx"."""
    kept = len(short) / len(word)
    if word.startswith(short):
        return (0.85 if len(short) > 2 else 0.65) + 0.12 * kept
    consonants = re.sub(r"(?<=.)[aeiou]|(.)(?=\1)", "", word)
    if consonants.startswith(re.sub(r"(?<=.)[aeiou]|(.)(?=\1)", "", short)):
        return (0.75 if len(short) > 2 else 0.55) + 0.2 * kept
    return (0.45 if len(short) > 3 else 0.3) + 0.45 * kept
