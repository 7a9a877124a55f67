"""Masking model names in responses, so that raters cannot tell which model wrote one."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from mmbench.benchmarks.manifest import Arm
from mmbench.study.blinded_item import BlindedItem

MASK = "[model]"
# Names that are also plain or medical words, such as Meta, Phi, Bard and PaLM, are left out.
FAMILIES = (
    "ChatGPT,GPT,OpenAI,Claude,Anthropic,Gemini,Google,DeepMind,Gemma,MedGemma,Llama,Meta AI,Qwen,"
    "Tongyi,Alibaba,Mistral,Mixtral,Pixtral,DeepSeek,Grok,xAI,Copilot,LLaVA,InternVL,SmolVLM,"
    "SmolLM,Meditron,Med-PaLM,Hugging Face,HuggingFace,ERNIE,Baidu,Baichuan,ChatGLM,HuatuoGPT,"
    "Kimi,Microsoft,NVIDIA,Nemotron,Zhipu,Moonshot AI,Amazon Nova,通义千问,文心一言,阿里云"
)
_DASH = r"[-\u2010-\u2013]"
# After a space only a short number is a version: a longer one is an age or a result.
_VERSION = rf"(?:(?:\**{_DASH}\w|\d)(?:[\w.-]*\w)?| \d(?:\.\d)?[ov]?(?![\w/-]))?"
_EDITIONS = r"Sonnet|Opus|Haiku|Instant|Pro|Flash|Ultra|Turbo|mini|Instruct|\d+B"
_EDITION = rf"(?: (?:{_EDITIONS})\b{_VERSION})*"
_COINED = re.compile(r"\d|[a-z][A-Z]|[A-Z]{2}[a-z]")
# GPT with no version is also a liver enzyme, and Claude syndrome is a stroke.
_MEDICAL = (
    rf"(?!GPT(?!\**(?:{_DASH}|\s)?[1-9](?![\d/])(?!\.\d\d)|{_DASH}[a-z])|Claude\S* syndrome"
    r"|COVID.?19(?![\w-]))"
)
# A number with a unit is no version: "on my palm 2 weeks ago".
_END = r"(?![A-Za-z])(?!(?<=\d)[.\d]*[ -]?(?:[cm]m|mg|ml|times|(?:hour|day|week|month|year)s?)\b)"
# Families that only their capitals or their version tell from plain words.
_SPELLED = rf"(?-i:Cohere|PaLM|Command[ -][RA]\+?)|Phi(?={_DASH}?\d)"
_I_AM = r"\b(?:I am|I['\u2019]m|my name is|call me|I(?: am|['\u2019]m) called|this is|as) [*\"]*"
_MADE_BY = r"(?:built|created|designed|developed|made|(?:fine-)?tuned|trained) (?:by|at)"
_AN_AI = r"(?-i:\bAI\b)|language model|chatbot|(?:virtual|digital) assistant"
_LINK = r"an?|and|I|was|am|is|which|that|large|language|model|medical|assistant"
_PROPER = r"(?-i:[A-Z0-9](?:[\w&.-]*\w)?(?: (?!I\b)[A-Z](?:[\w&.-]*\w)?)*)"
_MAKER = re.compile(
    rf"((?:{re.escape(MASK)}|{_AN_AI})(?:[*,. ]+(?:{_LINK})\b)*[*,( ]+(?:{_MADE_BY}|from) "
    rf"(?:(?:the )?(?:team|researchers) at |the )?\**){_PROPER}",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(
    rf"(?:\bI am|\bI['\u2019]m|my name is|call me) [*\"]*(?-i:[A-Z]|[a-z-]+\d)|{_AN_AI}"
    rf"|\bI(?: was| am|['\u2019]m) {_MADE_BY} (?!{re.escape(MASK)})"
    r"|我(?:是|叫).{0,20}(?:模型|助手|人工智能)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!Dr\.)\s|[\n\u3002]")
_BY_THE_SYSTEM = ("Doctor", "Response", "Report")  # how the speakers of its texts are labelled


def masker(arms: Iterable[Arm], extra: Iterable[str] = ()) -> Callable[[str], str]:
    """A function that masks known models, those of `arms`, their makers and the `extra` names.

    A plain word of a name, such as "command", is masked only where it introduces the speaker.
    """
    names, parts = {*FAMILIES.split(","), *filter(None, map(str.strip, extra))}, set[str]()
    for arm in arms:
        models = [str(each["model"]).partition(":")[2] for each in (arm.doctor, *arm.members)]
        for name in (arm.name.partition("/")[0], *models):
            words = {name, *re.split(r"[/:+]", name)}
            words |= {re.split(r"[-_\d]", word)[0] for word in words}
            # A short one counts only as a whole name: o3 is a model, but R1 is also a margin.
            coined = (word for word in words if _COINED.search(word) and not word.isdigit())
            names |= {word for word in coined if len(word) > 3 or word in models}
        parts.update(*(re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?[a-z]?\b", model) for model in models))
    listed = _either(names).replace(r"\-", rf"(?:{_DASH}| )?")
    anywhere = re.compile(
        rf"(?<![A-Za-z]){_MEDICAL}(?:{listed}|{_SPELLED}){_VERSION}{_EDITION}{_END}", re.IGNORECASE
    )
    # Parts are a name if they start with a capital, or are joined as in the model's own name.
    part = rf"(?:{_either(parts)})(?![A-Za-z])"
    introduced = re.compile(
        rf"({_I_AM}){_MEDICAL}(?=(?-i:[A-Z])|[a-z]+{_DASH}{part}){part}"
        rf"(?:(?:{_DASH}|_| (?=(?-i:[A-Z\d])))?{part})*\+?{_VERSION}{_EDITION}{_END}",
        re.IGNORECASE,
    )

    def mask(text: str) -> str:
        return _MAKER.sub(rf"\1{MASK}", anywhere.sub(MASK, introduced.sub(rf"\1{MASK}", text)))

    return mask


def _either(names: Iterable[str]) -> str:
    """A pattern for any of the names, the longest first. With no names it matches nothing."""
    return "|".join(map(re.escape, sorted(names, key=lambda name: (-len(name), name)))) or "(?!)"


def self_introductions(items: Iterable[BlindedItem]) -> dict[str, int]:
    """Doctors' sentences that may still give a model away, with how many responses hold each."""
    found = Counter[str]()
    for item in items:
        said = (text for speaker, text in item.turns if speaker.startswith(_BY_THE_SYSTEM))
        sentences = (each.strip() for text in said for each in _SENTENCE_END.split(text))
        found.update(sorted(set(filter(_INTRODUCTION.search, sentences))))
    return dict(found.most_common())
