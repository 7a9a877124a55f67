"""The markup that models put around an answer: special tokens, tags and LaTeX boxes."""

import re

# <|end_of_box|>, [|endofturn|], </answer>, <dx id="1">, [/INST]; a chat header's role goes with it.
_MARK = re.compile(
    r"(?:[<\[][|\uff5c](?P<token>[^\s|\uff5c]{1,40})[|\uff5c][>\]]"
    r"|(?:<<?|[\[\u25c1])(?P<slash>/?)(?P<name>[a-z][\w:-]{0,40})"
    r"""(?:\s+[\w-]+=["'][^<>"']{0,80}["'])*\s?/?(?:>>?|[\]\u25b7]))"""
    r"(?:(?:assistant|model|final)(?=[\n<]))?",
    re.IGNORECASE,
)
# A tag that is never closed needs one of these words, since "<eczema>" is a name.
_TAG_WORDS = re.compile(
    r"(?<![a-z])(?:answer|response|output|solution|diagnosis|box|begin|start|end|turn|inst|sys"
    r"|s|bos|eos|eot|eod|pad|unk|sep|unused|extra|im|br)(?![a-z])"
)
_CLOSING, _OPENING = "\ufdd0", "\ufdd1"  # Unicode's characters for a program's own use
_NEXT_ITEM = re.compile(rf"{_CLOSING}\s*{_OPENING}")
# JSON reads an unescaped \boxed as a backspace and "oxed", and \text as a tab and "ext".
_COMMAND = re.compile(r"(?:\\[A-Za-z]+|[b\x08]oxed|\text[a-z]{0,4}) ?\{([^{}]*)\}")
_LATEX = re.compile(r"\\(?:boxed|displaystyle|q?quad|bf|rm)\b|\\[()\[\] ,;:!]|\$|\\(?=[_&%])")
_DEEPEST = 4  # boxes inside boxes


def strip_markup(text: str) -> str:
    """Remove tags and boxes, and keep what they hold. Two tags in a row give two lines."""
    closed = {found["name"].lower() for found in _MARK.finditer(text) if found["slash"]}

    def blanked(found: re.Match[str]) -> str:
        name = (found["token"] or found["name"]).lower()
        if not (found["token"] or name in closed or _TAG_WORDS.search(name)):
            return found[0]
        if name == "br":
            return "\n"
        return _CLOSING if found["slash"] or name.startswith("end") else _OPENING

    text = _NEXT_ITEM.sub("\n", _MARK.sub(blanked, text))
    for _ in range(_DEEPEST):
        text = _COMMAND.sub(r" \1 ", text)
    return _LATEX.sub(" ", text).replace(_CLOSING, " ").replace(_OPENING, " ")
