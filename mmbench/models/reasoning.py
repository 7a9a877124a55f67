"""Separating a model's private reasoning from what it says."""

import re

_OPEN = (
    r"<think(?:ing)?>|\[THINK\]|<unused94>(?:thought\b)?|<\|channel>(?:thought\b)?"
    r"|<\|channel\|>(?:analysis|commentary)(?:[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>)?"
)
_CLOSE = (
    r"</think(?:ing)?>|\[/THINK\]|<unused95>|<channel\|>"
    r"|<\|channel\|>final(?:[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>)"
)
_MARKER = re.compile(f"(?P<open>{_OPEN})|{_CLOSE}", re.IGNORECASE)
_HARMONY_FRAME = re.compile(r"<\|start\|>(?:assistant)?|<\|(?:end|return)\|>")
_HARMONY_TOKENS = {f"<|{name}|>" for name in ("channel", "message", "constrain", "start", "end")}


def split_reasoning(text: str) -> tuple[str, str]:
    """(speech, reasoning). In doubt a passage is reasoning, since that must never be overheard."""
    if "<|channel|>" in text:
        text = _HARMONY_FRAME.sub(" ", text)
    speech: list[str] = []
    reasoning: list[str] = []
    thinking, position = False, 0
    for marker in _MARKER.finditer(text):
        (reasoning if thinking else speech).append(text[position : marker.start()])
        if not thinking and not marker["open"]:  # the chat template opened the block
            reasoning += speech
            speech = []
        thinking, position = bool(marker["open"]), marker.end()
    (reasoning if thinking else speech).append(text[position:])
    said = _joined(speech, " ")
    if _MARKER.search(said):  # joining the passages spelt a new marker
        said, more = split_reasoning(said)
        reasoning.append(more)
    return said, _joined(reasoning, "\n\n")


def is_marker(token: str) -> bool:
    """Whether `split_reasoning` needs this special token, so that decoding must keep it."""
    return token in _HARMONY_TOKENS or bool(_MARKER.fullmatch(token))


def opens_reasoning(prompt: str) -> bool:
    """Whether the text ends by opening a block of reasoning."""
    return bool(re.search(rf"(?:{_OPEN})\s*\Z", prompt, re.IGNORECASE))


def closes_reasoning(text: str) -> bool:
    return any(not marker["open"] for marker in _MARKER.finditer(text))


def _joined(passages: list[str], separator: str) -> str:
    return separator.join(filter(None, map(str.strip, passages)))
