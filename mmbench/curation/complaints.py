"""Giving each case its complaints: the source's own, shared ones, or a model's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mmbench.cases.complaints import split_complaints
from mmbench.curation.cached_model import CachedModel, ModelQuestion
from mmbench.curation.candidate import Candidate
from mmbench.curation.settings import BuildSettings
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError, StoppedError, suggestion
from mmbench.files import replace_surrogates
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
    """Each diagnosis's opening line, which all diagnoses of one body site share."""
    sites = sorted({each.category.casefold() for each in diagnoses.entries})
    custom = {site.casefold(): text.strip() for site, text in settings.site_complaints.items()}
    if unknown := min(custom.keys() - set(sites), default=None):
        hint = suggestion(unknown, sites)
        raise InputError(f"site_complaints: unknown category '{unknown}'{hint}")
    texts = BY_SITE | custom
    return {
        each.name: texts.get(each.category.casefold()) or ANY_SITE for each in diagnoses.entries
    }


def basic_by_diagnosis(
    candidates: Sequence[Candidate], model: CachedModel, diagnoses: DiagnosisList
) -> dict[str, str]:
    """Have a model write an opening line for each diagnosis, as the paper does. It leaks labels."""
    questions = {
        label: ModelQuestion(
            model.prompts.render("basic_complaint", diagnosis=label),
            None,
            _schema(1),
            partial(_parse, label, diagnoses),
        )
        for label in sorted({each.diagnosis for each in candidates if not each.basic_complaint})
    }
    written = {}
    for label, answer in model.answers("Writing basic complaints", questions, SAMPLING).items():
        if isinstance(answer, UnusableReplyError):
            raise StoppedError(
                f"{model.name} wrote no basic complaint for {label}: {answer}. "
                "Change the model, its settings or the prompt."
            )
        written[label] = answer[0]
    return written


def give_basic(candidates: Sequence[Candidate], by_label: dict[str, str], origin: str) -> None:
    for candidate in candidates:
        if candidate.basic_complaint:
            candidate.metadata.setdefault("basic_complaint_origin", "source")
        else:
            candidate.basic_complaint = by_label[candidate.diagnosis]
            candidate.metadata["basic_complaint_origin"] = origin
        if candidate.complaints:
            candidate.metadata.setdefault("complaints_origin", "source")


def write_additional(
    candidates: Sequence[Candidate], model: CachedModel, diagnoses: DiagnosisList
) -> None:
    lacking = [each for each in candidates if not each.complaints]
    questions = {
        each.sha256: ModelQuestion(
            model.prompts.render(
                "complaints", diagnosis=each.diagnosis, basic_complaint=each.basic_complaint
            ),
            each.photo,
            _schema(MAX_COMPLAINTS),
            partial(_parse, each.diagnosis, diagnoses),
        )
        for each in lacking
    }
    answers = model.answers("Writing complaints", questions, SAMPLING)
    for candidate in lacking:
        if isinstance(answer := answers[candidate.sha256], UnusableReplyError):
            candidate.metadata["complaints_fault"] = str(answer)
        else:
            candidate.complaints = answer
            candidate.metadata |= {
                "complaints_origin": MODEL_WRITTEN,
                "complaints_model": model.name,
            }


def names_diagnosis(texts: Sequence[str], label: str, diagnoses: DiagnosisList) -> bool:
    """Whether a text names the diagnosis, or part of it: "contact dermatitis" counts too."""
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
    complaints = tuple(dict.fromkeys(split_complaints(list(map(replace_surrogates, texts)))))
    if not 0 < len(complaints) <= MAX_COMPLAINTS or max(map(len, complaints)) > MAX_LENGTH:
        raise UnusableReplyError(f"there were not 1 to {MAX_COMPLAINTS} short sentences")
    if names_diagnosis(complaints, label, diagnoses):
        raise UnusableReplyError("a complaint named the diagnosis, which the patient does not know")
    return complaints
