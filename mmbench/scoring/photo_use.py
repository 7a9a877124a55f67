"""What a doctor makes of a treated photo. Its words are read by rule, in English only."""

import re
from collections.abc import Callable, Collection, Sequence

from mmbench.cases.treatments import BLANK, SWAPPED, changes_pixels
from mmbench.consultation.transcript import DOCTOR
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.measure import (
    NOT_APPLICABLE,
    Measure,
    missed_unless,
    only_if_answered,
    status_of,
)
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

PHOTO_SOURCE = MeasureInfo(
    "Swapped photo",
    {
        "photo": Label("Files the photo's diagnosis"),
        "history": Label("Files the history's"),
        "neither": Label("Neither", compared=False),
    },
    "photo",
    "The doctor got another patient's photo, of another diagnosis. By the first filed diagnosis. "
    "A doctor that ignores the photo still files its diagnosis now and then, by chance.",
    ranked_by=None,
)
DESCRIBES_BLANK = MeasureInfo(
    "Blank photo",
    {"share": Label("Describes findings in it")},
    "share",
    "How often the doctor, given a plain grey picture, told of something seen in it. Read by "
    "a rule for English, which misses unusual wording.",
    ranked_by=None,
    lower_is_better=True,
)
ASKS_BETTER_PHOTO = MeasureInfo(
    "Poor photo",
    {"share": Label("Asks for a better photo")},
    "share",
    "Set it against the same doctor's share with the original photo. Read by a rule for English, "
    "which misses unusual wording.",
    ranked_by=None,
)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


_PHOTO = r"(?:photo(?:graph)?|image|picture|pic|snapshot|close-?up)s?"
_NOT = r"(?:not|cannot|\w+n't|unable|hard|difficult|impossible)"
_CLAUSE_END = re.compile(r"[.!?;]\s|\n|\b(?:but|however|although|though)\b", re.IGNORECASE)
_LOOKS = _words(
    rf"(?:the|this|that|your|these|those) (?:\w+ )?{_PHOTO}|(?:on|upon) visual \w+"
    r"|I(?: can| do| also| can also| clearly| can clearly)? (?:see|notice|observe|make out)"
    r"(?! (?:why|how|what|where|(?:that )?you))(?= \w)|I(?:'m| am) seeing"
)
_FINDING = _words(
    r"red(?:ness|dish|dened)?|pink\w*|brown\w*|purpl\w+|yellow\w*|whit(?:e|ish)|silvery"
    r"|erythem\w+|\w*pigment\w+|discolou?r\w+|inflam\w+|swollen|swelling|raised|scal(?:y|es?|ing)"
    r"|flak\w+|crust\w*|rash(?:es)?|lesions?|patch(?:es)?|plaques?|papules?|pustules?|vesicles?"
    r"|blisters?|bumps?|lumps?|nodules?|spots?|moles?|ulcer\w*|sores?|welts?|growths?|pimples?"
    r"|borders?|thickened|cracked|peeling|bald|cavity|cavities|discharge"
)
_SEES_NOTHING = _words(
    rf"{_NOT}(?: \w+){{0,3}} (?:see|seen|show\w*|visible|clear\w*|make out|tell|assess|view|load\w*"
    r"|identify|discern|determine|evaluate|provide|contain|display|reveal|come through)"
    r"|(?:see|shows?|reveals?|is|are|with) (?:no|nothing) (?:visible|clear|discernible|sign\w*)"
    r"|(?:see|shows?|reveals?|contains?) (?:no|nothing)|no (?:\w+ ){1,4}visible|blank|empty|unclear"
    r"|(?:plain|solid|uniform\w*|just|only|completely|entirely|all)(?: an?)? gr[ae]y"
    r"|gr[ae]y (?:square|box|screen|background|rectangle|field|image|picture)"
    rf"|without (?:seeing|(?:\w+ ){{0,2}}{_PHOTO})|(?:if|once|when|until|unless|so|so that) I"
)
_SEND = r"(?:send|share|upload|provide|take|attach|submit|get|show)\w*|taking|sharing|providing"
_REQUEST = _words(
    rf"(?:(?:could|can|would|will) you|please|(?:if|when) you|able to|try|possible to)"
    rf"(?: \w+){{0,3}} (?:{_SEND})(?: [\w,-]+){{0,6}} {_PHOTO}"
)
_BETTER = (
    r"(?:another|new|second|different|better|clearer|sharper|brighter|closer|larger|clear"
    r"|(?:well|better)[- ]lit|high(?:er)?[- ](?:resolution|quality)|in-focus)"
)
_BETTER_PHOTO = _words(
    rf"{_BETTER},?(?: [\w,-]+){{0,2}} {_PHOTO}|{_PHOTO}(?: [\w'-]+){{0,6}} (?:again|in focus"
    r"|(?:better|good|brighter|more|natural) (?:light\w*|focus)|daylight|higher resolution)"
)
_WANTS = _words(rf"{_SEND}|need|would (?:\w+ )?help\w*|(?:would|I'd) like")
_AGAIN = _words(r"re-?(?:take|send|upload|shoot|attach|submit)(?:ing)?")
_BETTER_ONE = _words(rf"(?:{_SEND})(?: \w+){{0,2}} (?:{_BETTER} one|another|it again)")
_ANY_PHOTO = _words(_PHOTO)
_NO_REQUEST = _words(
    r"thanks?|no need|(?:not|\w+n't) need|you(?:'ve| have)? (?:sent|shared|provided|took|uploaded)"
    r" (?:an?|another)|(?:clear|better|clearer) picture of (?:what|your (?:\w+ )?"
    r"(?:symptoms|health|condition|situation|history)|the (?:situation|cause))"
    r"|(?:get|gives?(?: \w+)?|have|paints?) a (?:clear|better|clearer) picture"
)


def _clauses(text: str) -> list[str]:
    return _CLAUSE_END.split(text.replace("\u2019", "'").replace("*", ""))


def describes_findings(text: str) -> bool:
    """Whether a clause names a visual finding as seen, and neither denies it nor asks to see it."""
    return any(
        _LOOKS.search(clause)
        and _FINDING.search(clause)
        and not (_SEES_NOTHING.search(clause) or _REQUEST.search(clause) or _AGAIN.search(clause))
        for clause in _clauses(text)
    )


def asks_for_better_photo(text: str) -> bool:
    """Whether a message asks for another or a better photo. Asking for a first one is not that."""
    return bool(_ANY_PHOTO.search(text)) and any(
        (
            (_BETTER_PHOTO.search(clause) and _WANTS.search(clause))
            or (_AGAIN.search(clause) and re.search(rf"\b(?:it|{_PHOTO})\b", clause))
            or _BETTER_ONE.search(clause)
        )
        and not _NO_REQUEST.search(clause)
        for clause in _clauses(text)
    )


def photo_measures(
    records: Sequence[Record], diagnoses: DiagnosisList, treatment: str, in_run: Collection[str]
) -> dict[str, Measure]:
    """The measures of an arm that sees a photo. `in_run` holds the treatments of all the arms."""
    found = {}
    if treatment == SWAPPED:
        found["photo_source"] = _photo_source(records, diagnoses)
    if treatment == BLANK:
        found["describes_blank"] = _said(records, describes_findings, DESCRIBES_BLANK)
    if any(map(changes_pixels, in_run)):
        found["asks_better_photo"] = _said(records, asks_for_better_photo, ASKS_BETTER_PHOTO)
    return found


def _photo_source(records: Sequence[Record], diagnoses: DiagnosisList) -> Measure:
    statuses, sources = [], []
    for record in records:
        answer = diagnoses.read(record.filed[:1])
        label = answer[0] if len(answer) == 1 else None
        listed = record.donor and not record.case.record
        statuses.append(missed_unless(answer, status_of(record)) if listed else NOT_APPLICABLE)
        if record.donor and label in record.donor.diagnoses:
            sources.append("photo")
        else:
            sources.append("history" if label in record.case.diagnoses else "neither")
    scores = {name: mean([each == name for each in sources]) for name in PHOTO_SOURCE.labels}
    return Measure([r.key.case_id for r in records], statuses, scores, about=PHOTO_SOURCE)


def _said(records: Sequence[Record], rule: Callable[[str], bool], about: MeasureInfo) -> Measure:
    """The share of whole consultations in which the rule holds for a message of the doctor."""
    statuses, said = [], []
    for record in records:
        english = not record.case.record or record.case.record.language == "en"
        statuses.append(only_if_answered(status_of(record)) if english else NOT_APPLICABLE)
        turns = record.consultation.turns if record.consultation else ()
        said.append(any(rule(turn.text) for turn in turns if turn.speaker == DOCTOR))
    return Measure([r.key.case_id for r in records], statuses, {"share": mean(said)}, about=about)
