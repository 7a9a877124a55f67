"""Separating a model's private reasoning from what it says."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

Tags = tuple[str, str]  # the texts that open and close a block of reasoning

_WORD = (
    r"(?:(?:inner|internal|private|hidden|my|chain[_ -]of)[_ -]?)?"
    r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|reflection|analysis|scratch[_ -]?pad|monologue"
    r"|deliberation|cot|思考|思维链|推理)(?:[_ -]?(?:process|steps|content|block))?"
)
_ANSWER = r"(?:final[_ ])?(?:answer|response|solution|output|conclusion)"
_LEFT, _RIGHT = r"(?:<[|\uff5c]?|◁)", r"(?:(?:\s[\w-]+=[^<>\n]{1,80})? ?[|\uff5c]?>|▷)"
_BEGIN, _END = r"(?:begin|start)", r"(?:end|stop)"
_JOIN = r"[_ \u2581-](?:of[_ \u2581-])?"
_NAME = rf"(?:[a-z]{{1,12}}[:_])?{_WORD}(?:_never_used_\w{{1,40}})?"  # as in <seed:think>
_CHANNEL_HEAD = r"[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>"
_CLOSE = (
    rf"{_LEFT}(?:/{_NAME}|{_END}{_JOIN}{_NAME}|{_NAME}{_JOIN}{_END}){_RIGHT}"
    r"|\[/(?:think|thought)\]|<unused95>|<channel\|>|<\|inner_suffix\|>|\[BEGIN FINAL RESPONSE\]"
    rf"|<\|channel\|>final{_CHANNEL_HEAD}|(?:<\|end\|><\|begin\|>assistant)?<\|content\|>"
)
_OPEN = (
    rf"{_LEFT}(?:{_BEGIN}{_JOIN})?{_NAME}(?:{_JOIN}{_BEGIN})?{_RIGHT}"
    r"|\[THINK\]|(?-i:\[THOUGHT\])|<unused94>(?:thought\b)?|<\|channel>(?:thought\b)?"
    rf"|<\|inner_prefix\|>|<\|channel\|>(?:analysis|commentary)(?:{_CHANNEL_HEAD})?"
)
# These frame the answer that follows reasoning, and are neither speech nor reasoning.
_FRAME = re.compile(
    r"<\|start\|>(?:assistant)?|<\|(?:end|return)\|>|\[END FINAL RESPONSE\]"
    rf"|{_LEFT}(?:/|(?:{_BEGIN}|{_END}){_JOIN})?{_ANSWER}{_RIGHT}",
    re.IGNORECASE,
)
_HARMONY_TOKENS = {f"<|{name}|>" for name in ("channel", "message", "constrain", "start", "end")}
# Speech may hold these too, as in "Hmm [thinking] two weeks", so they count only in pairs.
_SQUARE_CLOSE = re.compile(rf"\[/({_WORD})\]", re.IGNORECASE)
_PAIRED_PHRASES = (
    ("Here is my thought process:", "Here is my response:"),
    ("analysis", "assistantfinal"),  # gpt-oss, from a server that drops special tokens
    ("<SUMMARY>", "<CONCLUSION>"),  # LLaVA-CoT
)
# These count only at the head of a reply.
_HEADINGS = (
    ("## Thinking\n", "## Final Response"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ("```thinking\n", "\n```"),
    ('<details type="reasoning"', "</details>"),
)
_KIND = re.compile(r"think|thought|reason|reflection|analysis|scratch", re.IGNORECASE)


class _Passage(NamedTuple):
    text: str
    private: bool


def split_reasoning(text: str, tags: Tags | None = None) -> tuple[str, str]:
    """Split a text into (speech, reasoning). In doubt it is reasoning, which stays private."""
    passages = _passages(text, tags)
    if len(passages) == 1:
        return text.strip(), ""
    said = _joined([_FRAME.sub(" ", each.text) for each in passages if not each.private], " ")
    thoughts = [_FRAME.sub(" ", each.text) for each in passages if each.private]
    if any(_markers(said, tags)):  # joining the passages spelt a new marker
        said, thoughts = "", [*thoughts, said]
    return said, _joined(thoughts, "\n\n")


def is_marker(token: str, tags: Tags | None = None) -> bool:
    """Whether `split_reasoning` needs this special token, so that decoding must keep it."""
    own = any(token in tag for tag in tags or ())
    return own or token in _HARMONY_TOKENS or bool(_pattern(()).fullmatch(token))


def opening_of(prompt: str, tags: Tags | None = None) -> str:
    """The marker with which a prompt ends, if it opens a block of reasoning."""
    for marker, opens in _markers(prompt, tags):
        if opens and not prompt[marker.end() :].strip():
            return marker[0]
    return next((start for start, _ in _HEADINGS if prompt.rstrip().endswith(start.strip())), "")


def closes_reasoning(text: str, tags: Tags | None = None) -> bool:
    """Whether the text holds a marker that may close a block."""
    headed = any(end in text for _, end in _HEADINGS)
    return headed or any(not opens for _, opens in _markers(text, tags))


def ends_in_reasoning(text: str, tags: Tags | None = None) -> bool:
    return _passages(text, tags)[-1].private


def _passages(text: str, tags: Tags | None) -> list[_Passage]:
    spans: list[tuple[int, int, bool]] = []
    blocks: list[str] = []  # the kinds of those that are open, outermost first
    position = private_until = 0
    for marker, opens in _markers(text, tags):
        spans.append((position, marker.start(), bool(blocks)))
        position = marker.end()
        kind = word[0].lower() if (word := _KIND.search(marker[0])) else ""
        if opens:
            blocks += [] if kind in blocks else [kind]
        elif blocks:
            del blocks[blocks.index(kind) if kind in blocks else 0 :]
        else:  # the chat template opened the block
            private_until = position
    spans.append((position, len(text), bool(blocks)))
    return [_Passage(text[a:b], inside or a < private_until) for a, b, inside in spans]


def _markers(text: str, tags: Tags | None) -> Iterator[tuple[re.Match[str], bool]]:
    """Each marker, and whether it opens a block."""
    head = text.lstrip()
    pairs = [pair for pair in _HEADINGS if head.startswith(pair[0])] + ([tags] if tags else [])
    pairs += [pair for pair in _PAIRED_PHRASES if head.startswith(pair[0]) and pair[1] in text]
    words = sorted({word.lower() for word in _SQUARE_CLOSE.findall(text)})
    pairs += [(f"[{word}]", f"[/{word}]") for word in words]
    openers = {start.lower() for start, _ in pairs}
    for marker in _pattern(tuple(pairs)).finditer(text):
        exact = (marker["exact"] or "").lower()
        if exact != "analysis" or not text[: marker.start()].strip():  # elsewhere, a plain word
            yield marker, bool(marker["open"]) or exact in openers


@lru_cache(64)
def _pattern(pairs: tuple[Tags, ...]) -> re.Pattern[str]:
    texts = sorted({text for pair in pairs for text in pair}, key=len, reverse=True)
    exact = "|".join(map(re.escape, texts)) or "(?!)"
    return re.compile(f"(?P<exact>{exact})|{_CLOSE}|(?P<open>{_OPEN})", re.IGNORECASE)


def _joined(passages: list[str], separator: str) -> str:
    return separator.join(filter(None, map(str.strip, passages)))
