"""Giving each case its complaints: the source's own, shared ones, or a model's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mmbench.cases.complaints import split_complaints
from mmbench.curation.cached_model import Asker, ModelQuestion
from mmbench.curation.candidate import Candidate
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, StoppedError, suggestion
from mmbench.models.json_reply import UnusableReplyError, object_schema
from mmbench.models.types import JsonSchema, Sampling

# Model-written. They tell the doctor no more than where the photo was taken.
BY_SITE = {
    "dermatology": "Something is wrong with my skin.",
    "dentistry": "I have a problem with my teeth or gums.",
    "ophthalmology": "My eye is bothering me.",
    "nail diseases": "Something is wrong with my nail.",
    "throat and mucosae": "Something is wrong in my mouth or throat.",
}
ANY_SITE = "Something is bothering me, and I took a photo of it."
MODEL_WRITTEN = "model-written"
SAMPLING = Sampling(max_tokens=512, temperature=0.7)
MAX_COMPLAINTS, MAX_LENGTH = 12, 400


def site_complaints(settings: BuildSettings, diagnoses: DiagnosisList) -> dict[str, str]:
    """Each diagnosis's shared opening line."""
    sites = sorted({entry.category.casefold() for entry in diagnoses.entries})
    own = {site.casefold(): text.strip() for site, text in settings.site_complaints.items()}
    if unknown := min(own.keys() - set(sites), default=None):
        raise InputError(
            f"site_complaints: unknown category '{unknown}'{suggestion(unknown, sites)}"
        )
    texts = BY_SITE | own
    return {
        each.name: texts.get(each.category.casefold()) or ANY_SITE for each in diagnoses.entries
    }


def basic_by_diagnosis(
    entries: Sequence[Candidate], asker: Asker, diagnoses: DiagnosisList
) -> dict[str, str]:
    """The paper's way, in which the opening line alone gives the label away."""
    questions = {
        label: ModelQuestion(
            asker.prompts.render("basic_complaint", diagnosis=label),
            None,
            _schema(1),
            partial(_parse, label, diagnoses),
        )
        for label in sorted({entry.diagnosis for entry in entries if not entry.basic_complaint})
    }
    written = {}
    for label, answer in asker.answers("Writing basic complaints", questions, SAMPLING).items():
        if isinstance(answer, UnusableReplyError):
            raise StoppedError(
                f"{asker.name} wrote no basic complaint for {label}: {answer}. "
                "Change the model, its settings or the prompt."
            )
        written[label] = answer[0]
    return written


def give_basic(entries: Sequence[Candidate], by_label: dict[str, str], origin: str) -> None:
    for entry in entries:
        if entry.basic_complaint:
            entry.metadata.setdefault("basic_complaint_origin", "source")
        else:
            entry.basic_complaint = by_label[entry.diagnosis]
            entry.metadata["basic_complaint_origin"] = origin
        if entry.complaints:
            entry.metadata.setdefault("complaints_origin", "source")


def write_additional(entries: Sequence[Candidate], asker: Asker, diagnoses: DiagnosisList) -> None:
    lacking = [entry for entry in entries if not entry.complaints]
    questions = {
        entry.sha256: ModelQuestion(
            asker.prompts.render(
                "complaints", diagnosis=entry.diagnosis, basic_complaint=entry.basic_complaint
            ),
            entry.photo,
            _schema(MAX_COMPLAINTS),
            partial(_parse, entry.diagnosis, diagnoses),
        )
        for entry in lacking
    }
    answers = asker.answers("Writing complaints", questions, SAMPLING)
    for entry in lacking:
        if isinstance(answer := answers[entry.sha256], UnusableReplyError):
            entry.metadata["complaints_fault"] = str(answer)
        else:
            entry.complaints = answer
            entry.metadata |= {"complaints_origin": MODEL_WRITTEN, "complaints_model": asker.name}


def names_diagnosis(texts: Sequence[str], label: str, diagnoses: DiagnosisList) -> bool:
    """To say "contact dermatitis" gives allergic contact dermatitis away too."""
    named = (name for text in texts for name in diagnoses.mentions(text))
    return any(f" {name} " in f" {label} " or f" {label} " in f" {name} " for name in named)


def _schema(most: int) -> JsonSchema:
    items = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": most}
    return object_schema(complaints=items)


def _parse(label: str, diagnoses: DiagnosisList, found: dict[str, Any]) -> tuple[str, ...]:
    given = found.get("complaints")
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise UnusableReplyError('"complaints" was not a list of sentences')
    # A reply may hold half a character, which no file could.
    storable = [text.encode(errors="replace").decode() for text in texts]
    complaints = tuple(dict.fromkeys(split_complaints(storable)))
    if not 0 < len(complaints) <= MAX_COMPLAINTS or max(map(len, complaints)) > MAX_LENGTH:
        raise UnusableReplyError(f"there were not 1 to {MAX_COMPLAINTS} short sentences")
    if names_diagnosis(complaints, label, diagnoses):
        raise UnusableReplyError("a complaint named the diagnosis, which the patient does not know")
    return complaints
