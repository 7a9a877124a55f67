"""Keywords, numbers and yes or no, in the spellings that people and spreadsheets give them."""

import re
from unicodedata import normalize

# "1,234" and "1.234" are over a thousand in some countries, and about one in others.
THOUSAND_OR_ONE = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '])\d{3}(?:\2\d{3}){0,4})((?!\2)[.,]\d+)?")
_NUMBER = re.compile(r"[+-]?(?:\d{1,15}(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d\d?)?")
_PLAIN = str.maketrans("\u2010\u2011\u2013\u2014\u2212\u2019", "-----'", "\u200b\u2060\ufeff")
_YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "1"], True),
    **dict.fromkeys(["no", "n", "false", "0"], False),
}


def keyword(text: str) -> str:
    """Normalise a word: no letter case, odd spaces or dashes, or full stop at the end."""
    plain = normalize("NFKC", text).translate(_PLAIN).casefold()
    return " ".join(plain.split()).rstrip(".\u3002 ")


def number(text: str) -> float | None:
    """Parse a number with a decimal point or comma. None if invalid, or ambiguous as "1,234"."""
    text = keyword(text)
    if THOUSAND_OR_ONE.fullmatch(text):
        return None if "," in text else float(text)
    if grouped := _GROUPED.fullmatch(text):
        text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def share(text: str) -> float | None:
    """Parse a number, or a percentage with its sign: "12%" gives 0.12."""
    if not (text := keyword(text)).endswith("%"):
        return number(text)
    # Nobody writes a thousand per cent, so this comma is a decimal one.
    percent = number(text.removesuffix("%").replace(",", "."))
    return None if percent is None else percent / 100


def doubt_about(text: str) -> str:
    """The end of a message about an ambiguous number such as "1,234". Otherwise empty."""
    if not THOUSAND_OR_ONE.fullmatch(text := keyword(text)):
        return ""
    left, right = re.split("[.,]", text)
    return f"; it could mean {left}{right} or {left}.{right}0, so write one of these"


def whole(text: str) -> str:
    """Like `keyword`, with one spelling for a whole number: "4" for "4.0" and "4,0"."""
    found = number(text)
    return str(int(found)) if found is not None and found.is_integer() else keyword(text)


def yes_or_no(text: str) -> bool | None:
    return _YES_NO.get(whole(text))
