# ruff: noqa: RUF001, RUF003 (Chinese punctuation is meant)
"""Splitting free text, English or Chinese, into the names of diseases."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from mmbench.diagnoses.markup import strip_markup

_HAN = re.compile(r"[\u4e00-\u9fff]")
_BRACKETED = re.compile(r"[(（\[【][^()（）\[\]【】\n]*[)）\]】]")
_NUMBER = re.compile(
    r"(?<![\dA-Za-z.])(?<!type )(?<!stage )(?<!grade )(?<!class )"
    r"[(（]?(\d{1,2})(?:[)）、．]|\.(?!\d)|\.(?=\d型))(?=[ \t]*[^\s,，;；。.])"
)
_BULLET = re.compile(r"^[\s\-–•·#]+")
_LEAD_IN = re.compile(
    r"^(?:.{0,12}?(?:诊断|确诊|确认|判断)(?:结果)?(?:可能)?(?:为|是|包括)|(?:初步|最终)?[诊判]断|具体为"
    r"|[我您你还也为]|即(?!刻)|如(?!厕)|具体包括|(?:主要)?表现为|原因包括|所以|该?患者|该?病人|初步|高度(?=[怀疑可])|[最很]?有?可能[的为是]?|怀疑[为是]?"
    r"|疑似[为是]?|考虑(?!到)[为是]?|倾向于|患?有(?![机创])|存在|提示|同时|以及|但?不限于|包括|导致"
    r"|[并且]?伴随?|并?合并|并且|或者?是?|[和及])+"
    r"|^(?i:(?:and|or|(?:most )?likely|probabl[ye]|possibl[ye]|suspected"
    r"|(?:the|my) (?:[\w ]{0,20} )?diagnos[ie]s (?:is|are))\s+)+"
)
_HEDGE = re.compile(r"(?:的?可能性?(?:较?大)?|待查|待排除?|待定|等(?:问题|疾病|情况)?)$")
_HEADING = re.compile(
    r"诊断|如下|以下|"
    r"(?i:diagnos[ie]s|differentials?|impression|assessment|primary|secondary|others?)$"
)
_REMARK = re.compile(
    r"^(?:根据|结合(?!膜)|基于|由于|鉴于|考虑到|综合|然而|但|因为|因此|建议|请|需|待|尚|有待|具体|目前"
    r"|此外|另外|这|排除|其他(?:疾病|原因)$|(?:无|暂无|不详)$)"
    r"|无法|进一步|不能[确给]|才能|只能|需要|未提及|未见|以下几|如下$|有关$"
    r"|^(?i:based on|given|however|further|please|none$)"
)
_REASONS = re.compile(r"\s*(?:根据|结合|基于|由于|因为|患者|病人|您|这|可能[与由因])")
# After a comma these go on describing the name before them: "高血压3级，很高危", "Anemia, mild".
_QUALIFIER = re.compile(
    r"[很极]?[高中低]+危组?|[轻中重]度|[左右双]侧?|[\dIVXⅠ-Ⅻ]+[A-Ca-c]?\d?[级期型度]|.{0,3}代偿期"
    r"|急性(?:发作|加重)期?|(?i:(?:type|stage|grade|class) \w+|unspecified.*|uncomplicated|acute"
    r"|chronic|mild|moderate|severe|left|right|bilateral|recurrent|benign|malignant|primary"
    r"|(?:un)?controlled|resolved|nos|nec|(?:with|without|not|due to|secondary to|in) .*)"
)
_COMMA = re.compile(r"(?i)(?<!\bhand)(?<!\bfoot),\s")  # hand, foot, and mouth disease
# The commas of a denied list separate no answers.
DENIED_LIST = re.compile(
    r"(?i)\b(?:not|neither|rather than|rule out|r/o) (?:[\w' -]{1,60}, ){1,9}"
    r"(?:[\w' -]{1,60} )?(?:n?or|and) [\w' -]+"
    r"|^(?:[\w' -]{1,60}, ){1,9}[\w' -]{0,60}\b(?:or|and) [\w' -]{1,60} "
    r"(?:ruled out|excluded|unlikely)\b"
)
_JOINED = re.compile(r"(?:、|以及|或者|(?<![饱柔缓温中])和|(?<![累涉触波])及|或)")
_DISEASE_END = re.compile(
    r"(?:[炎癌瘤病症征疝痔肿疡塞死折伤染石血液竭全压生窄张痛核化裂常失成阻孔挛痫喘冒颤搏变风燥良多少剥"
    r"流退进位水痹疹癣疮娠产出大碍乱缩毒栓块刺早滞闷晕]|术后|[气血]胸|湿肺|结节|息肉|发作|问题)$"
)


def split_names(text: str) -> tuple[str, ...]:
    """The diseases that a list or a short answer names, in order, without numbers and remarks.

    What stands in brackets stays with its name. English is cut at commas only where nothing else
    separates the names, since "Diabetes mellitus, type 2" is one.
    """
    plain = _strip_numbers(strip_markup(text).replace("*", ""))
    items = [item for line in plain.splitlines() for item in _cut(line, r"[;；。①-⑳]")]
    items = [item for item in (_BULLET.sub("", item).strip() for item in items) if item]
    is_list = len(items) > 1 or plain.startswith("\n")
    names = (
        name
        for item in items
        for name in (_chinese_names(item) if _HAN.search(item) else _english_names(item, is_list))
    )
    return tuple(dict.fromkeys(names))


def names_answer(text: str, diagnoses: Sequence[str]) -> bool:
    """Whether `text` spells out one of the diagnoses, even to deny it. Synonyms are not seen."""
    folded = _fold(text)
    return any(pattern.search(folded) for pattern in map(_pattern, diagnoses) if pattern)


def _strip_numbers(text: str) -> str:
    """Turn each item's number into a line break. Within a line, they must count up."""
    expected = 1

    def broken(found: re.Match[str]) -> str:
        nonlocal expected
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        in_brackets = len(re.findall("[(（]", line)) > len(re.findall("[)）]", line))
        after_stop = re.search(r"(?:^|[:：;；。])\s*$", line)
        if in_brackets or not (after_stop or int(found[1]) == expected > 1):
            return found[0]
        expected = int(found[1]) + 1
        return "\n"

    return _NUMBER.sub(broken, text)


def _cut(text: str, separator: str | re.Pattern[str]) -> list[str]:
    """`text` cut outside brackets and denied lists."""
    masked = DENIED_LIST.sub(lambda found: "\0" * len(found[0]), text)
    for _ in range(2):  # brackets nest once at most in a name
        masked = _BRACKETED.sub(lambda found: "\0" * len(found[0]), masked)
    edges = [0, *(edge for found in re.finditer(separator, masked) for edge in found.span())]
    return [text[start:end] for start, end in zip(edges[::2], [*edges[1::2], None], strict=True)]


def _english_names(item: str, is_list: bool) -> Iterator[str]:
    head, *rest = _cut(item, r":(?:\s|$)")
    if rest and _HEADING.search(head.strip()):
        head = rest[0]
    elif rest and not rest[0].strip():
        return
    names = _cut(_cut(head, r"\s[-–—]\s")[0], r"(?<!\b[A-Za-z])(?<!\bSt)(?<!\bvs)\.\s+(?=[A-Z])")
    if is_list:  # what follows an item's first sentence is its reasons
        yield from _tidy(names[:1], ", ")
    else:
        yield from _tidy([part for name in names for part in _cut(name, _COMMA)], ", ")


def _chinese_names(item: str) -> Iterator[str]:
    *heads, last = _cut(item, "[:：]")
    if heads and _REASONS.match(last) and not _HEADING.search(heads[-1]):
        last = ""
    parts = [head for head in heads if not _HEADING.search(head)] + [last]
    for clause in _tidy([clause for part in parts for clause in _cut(part, "[,，]")], "，"):
        yield from _tidy(_joined_names(clause), "，")


def _joined_names(clause: str) -> list[str]:
    """Split at "and" only between whole names: 胆囊炎和胆囊结石, but not 胫骨、腓骨骨折."""
    names, start, end = [], 0, 0
    for piece in _cut(clause, _JOINED):
        end = clause.index(piece, end) + len(piece)
        if _DISEASE_END.search(_BRACKETED.sub("", piece).strip()):
            names.append(clause[start:end])
            start = end
    return [name.lstrip("、") for name in (*names, clause[start:])]


def _tidy(clauses: Sequence[str], comma: str) -> list[str]:
    names: list[str] = []
    for clause in (" ".join(clause.split()).strip(' .,?？!！"“”') for clause in clauses):
        name = _HEDGE.sub("", _LEAD_IN.sub("", clause)).strip()
        bare = _BRACKETED.sub("", name).strip()
        if names and _QUALIFIER.fullmatch(bare):
            names[-1] += comma + name
        elif any(map(str.isalpha, bare)) and not _REMARK.search(bare):
            names.append(name)
    return names


def _fold(text: str) -> str:
    """Remove accents, letter case, possessives and punctuation other than brackets."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    letters = re.sub(r"[\u0300-\u036f]|['’]s\b", "", letters)
    return re.sub(r"(?:[^\w()]|_)+", " ", letters).strip()


@lru_cache(maxsize=4096)
def _pattern(diagnosis: str) -> re.Pattern[str] | None:
    name = _fold(_BRACKETED.sub(" ", diagnosis)) or _fold(diagnosis)
    if _HAN.search(name):
        # A report says "肺栓塞" where the diagnosis is "急性肺栓塞".
        core = re.sub(r"^(?:[急慢]性|[左右双]侧|[轻中重]度|陈旧性)+", "", name.replace(" ", ""))
        core = re.sub(r"(?<=...)[病症]$", "", core)
        return re.compile(" ?".join(map(re.escape, core if len(core) > 1 else name)))
    if not name:
        return None
    return re.compile(rf"(?<![a-z\d]){re.escape(name)}(?:e?s)?(?![a-z\d])")
