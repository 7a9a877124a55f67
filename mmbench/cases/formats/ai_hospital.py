# ruff: noqa: RUF001 (Chinese punctuation is meant)
"""AI Hospital's Chinese records."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mmbench.cases.formats.common import Converted, facts_of, object_at, text_of
from mmbench.cases.formats.outlines import Entry, examinations_of, flat, outline_entries
from mmbench.diagnoses.split_names import split_names

_HISTORY = ("现病史", "既往史", "个人史", "家族史", "婚育史", "月经史", "过敏史")
_READ = {"一般资料", "主诉", *_HISTORY, "查体", "辅助检查", "诊断依据", "诊治经过", "诊断结果"}
_GIVE_AWAY = {"初步诊断", "鉴别诊断", "分析总结"}
_PHYSICAL = "查体"
_REGIONS = {
    "专科检查": "专科",
    "生命体征": "生命体征|体温|脉搏|血压|呼吸频率",
    "神经系统": "神经|肌力|肌张力|病理[征反]|生理反射|巴[氏宾彬]|脑膜|克氏|布氏|感觉|痛觉|伸舌",
    "一般情况": "神志|精神|一般情况|营养|发育|体位|面容",
    "淋巴结": "淋巴结",
    "皮肤黏膜": "皮肤|皮疹|瘀点|蜘蛛痣",
    "心肺": "心肺",
    "心脏": "心[率律音界脏浊前尖]|瓣膜",
    "胸部和肺": "肺|胸[廓部膜]|呼吸音|啰音",
    "腹部": "腹|肝|脾|肠鸣|移动性浊音|Murphy",
    "颈部": "颈|甲状腺|气管",
    "头部和五官": "头[颅部]|眼|睑|瞳孔|视[力野]|耳|鼻|口[唇腔角]|咽|扁桃体",
    "脊柱和四肢": "[四上下]肢|脊柱|[腰胸]椎|关节",
}


def convert(record: Mapping[str, Any]) -> Converted:
    sections = object_at(record, "medical_record")
    general = flat(sections.get("一般资料"))
    sex = "".join(re.findall("[男女]", general)[:1])
    age = "".join(re.findall(r"年龄\s*[:：][ \t]*(\S+)", general)[:1])
    age = age or "".join(re.findall(r"\d+岁", general)[:1])
    who = [sex, f"{age}岁" if age.isdigit() else age]
    complaint = flat(sections.get("主诉"))
    entries = [
        *_physical(flat(sections.get(_PHYSICAL))),
        *outline_entries(flat(sections.get("辅助检查"))),
    ]
    cells = {
        "id": record.get("id"),
        "basic_complaint": "，".join(filter(None, [*who, complaint])) or "患者",
        "additional_complaints": [
            fact for name in ("一般资料", *_HISTORY) for fact in facts_of(name, sections.get(name))
        ],
        "diagnosis": list(split_names(text_of(sections, "诊断结果"))),
        "language": "zh",
        "profile": flat(record.get("profile")),
        "examinations": list(map(vars, examinations_of(entries, "辅助检查"))),
        "rationale": flat(sections.get("诊断依据")),
        "treatment": flat(sections.get("诊治经过")),
        "department": "".join(flat(record.get("department")).split()[:1]).removesuffix("病例"),
        "sex": {"男": "male", "女": "female"}.get(sex),
    }
    unread = ", ".join(sorted(sections.keys() - _READ - _GIVE_AWAY))
    warnings = {"section_withheld": unread} if unread else {}
    if not complaint:
        warnings["no_complaint"] = "it opens with age and sex alone"
    return Converted(cells, warnings)


def _physical(text: str) -> Iterator[Entry]:
    """Sort the physical examination by body region. A clause that names none joins the last."""
    for line in text.splitlines():
        line = line.strip().removeprefix("- ")
        if named := re.fullmatch(r"([^:：，。,]{1,12})[:：]\s*(.+)", line):
            yield (_PHYSICAL, named[1]), named[2]
            continue
        runs = [("一般情况", "")]
        for clause in re.findall(r"[^，。；]+[，。；]*", line):
            region = next(
                (name for name, signs in _REGIONS.items() if re.search(signs, clause)), ""
            )
            if region in {"", runs[-1][0]} or runs[-1][0] == "专科检查":
                runs[-1] = (runs[-1][0], runs[-1][1] + clause)
            else:
                runs.append((region, clause))
        yield from (((_PHYSICAL, region), found.rstrip("，")) for region, found in runs)
