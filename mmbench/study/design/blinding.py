"""Masking model names in responses, so that raters cannot tell which model wrote one."""

import re
from collections.abc import Callable, Iterable

from mmbench.benchmarks.manifest import Arm

MASK = "[model]"
# Names that are also plain or medical words, such as Meta, Phi, Bard and PaLM, are left out.
FAMILIES = (
    "ChatGPT,GPT,OpenAI,Claude,Anthropic,Gemini,Google,DeepMind,Gemma,MedGemma,Llama,Meta AI,Qwen,"
    "Tongyi,Alibaba,Mistral,Mixtral,Pixtral,DeepSeek,Grok,xAI,Copilot,LLaVA,InternVL,SmolVLM,"
    "SmolLM,Meditron,Med-PaLM,Hugging Face,HuggingFace,ERNIE,Baidu,Baichuan,ChatGLM,HuatuoGPT,"
    "Kimi,通义千问,文心一言,阿里云"
)
_DASH = r"[-\u2010-\u2013]"
# After a space only a short number is a version: a longer one is an age or a result.
_VERSION = rf"(?:(?:\**{_DASH}\w|\d)(?:[\w.-]*\w)?| \d(?:\.\d)?[ov]?(?![\w/-]))?"
_EDITIONS = r"Sonnet|Opus|Haiku|Instant|Pro|Flash|Ultra|Turbo|mini|Instruct|\d+B"
_EDITION = rf"(?: (?:{_EDITIONS})\b{_VERSION})*"
_COINED = re.compile(r"\d|[a-z][A-Z]|[A-Z]{2}[a-z]")
# GPT with no version is also a liver enzyme, and Claude syndrome is a stroke.
_MEDICAL = rf"(?!GPT(?!\**(?:{_DASH}|\s)?[1-9](?![\d/])(?!\.\d\d)|{_DASH}[a-z])|Claude\S* syndrome)"


def masker(arms: Iterable[Arm], extra: Iterable[str] = ()) -> Callable[[str], str]:
    """A function that masks known models, those of `arms`, and the `extra` names in a text.

    A plain word that happens to name an arm, such as "small", is not masked.
    """
    names = {*FAMILIES.split(","), *filter(None, map(str.strip, extra))}
    for arm in arms:
        models = [str(each["model"]).partition(":")[2] for each in (arm.doctor, *arm.members)]
        for name in (arm.name.partition("/")[0], *models):
            words = {name, *re.split(r"[/:+]", name)}
            words |= {re.split(r"[-_\d]", word)[0] for word in words}
            # A short one counts only as a whole name: o3 is a model, but R1 is also a margin.
            coined = (word for word in words if _COINED.search(word) and not word.isdigit())
            names |= {word for word in coined if len(word) > 3 or word in models}
    spellings = (re.escape(name) for name in sorted(names, key=lambda name: (-len(name), name)))
    listed = "|".join(spellings).replace(r"\-", rf"(?:{_DASH}| )?")
    pattern = re.compile(
        rf"(?<![A-Za-z]){_MEDICAL}(?:{listed})(?:{_VERSION}){_EDITION}(?![A-Za-z])", re.IGNORECASE
    )
    return lambda text: pattern.sub(MASK, text)
