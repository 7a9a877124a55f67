"""The results of the `study` commands as printed text and as data frames."""

from collections.abc import Mapping
from typing import Any

from mmbench.report.frames import Frame, ends
from mmbench.report.text.terminal import printable, shortened
from mmbench.study.design.blinding import self_introductions
from mmbench.study.ratings import ASSESSOR_PREFIX
from mmbench.study.store import Study

MAX_LISTED = 10


def describe_study(study: Study) -> dict[str, Any]:
    origins, work = set(study.origins().values()), study.work(study.raters[0].name)
    return {
        "study": str(study.folder),
        "rubric": study.design.rubric.name if study.design.rubric else None,
        "systems": sorted({origin.system for origin in origins}),
        "scenarios": work[-1].scenario,
        "responses_each": len(work),
        "raters": [
            {"name": each.name, "group": each.group, "path": f"/r/{each.token}"}
            for each in study.raters
        ],
        "self_introductions": self_introductions(each.blinded for each in work),
    }


def new_study_text(made: Mapping[str, Any]) -> str:
    lines = [
        f"{len(made['raters'])} raters have {made['responses_each']} responses each, in "
        f"{made['scenarios']} scenarios, from: {', '.join(made['systems'])}.",
        *_listed(
            "Raters will see these sentences, which look like self-introductions. If one gives a "
            "model away, make the study again in a new folder, with --mask NAME.",
            [f"{n} x {shortened(said, 160)}" for said, n in made["self_introductions"].items()],
        ),
        f"Next: mmbench study serve {made['study']}, or mmbench study export {made['study']}",
    ]
    return "\n".join(lines)


def _listed(heading: str, items: list[str], most: int | None = MAX_LISTED) -> list[str]:
    shown = items[:most]
    if more := len(items) - len(shown):
        shown.append(f"and {more} more, which --json lists")
    return [heading, *(f"  {printable(each)}" for each in shown)] if items else []


def new_study_frames(made: Mapping[str, Any]) -> dict[str, Frame]:
    return {"raters": Frame(dict.fromkeys(["name", "group", "path"], str), made["raters"])}


def _counts(imported: Mapping[str, Any]) -> dict[str, int]:
    return {what: count for what, count in imported.items() if isinstance(count, int)}


def import_text(imported: Mapping[str, Any]) -> str:
    lacking = [
        f"{each['rater']}: {each['answers']} of {each['asked']} answers, in "
        f"{each['responses']} of the responses, from response {each['first_response']}"
        for each in imported["lacking"]
    ]
    lines = [
        ", ".join(f"{count} {what}" for what, count in _counts(imported).items()),
        *(_listed("Still lacking:", lacking, None) or ["Every rater has answered everything."]),
        *_listed("Ignored, as they match no question of this study:", imported["ignored"]),
    ]
    return "\n".join(lines)


def import_frames(imported: Mapping[str, Any]) -> dict[str, Frame]:
    counts, numbers = _counts(imported), ["answers", "asked", "responses", "first_response"]
    return {
        "counts": Frame(dict.fromkeys(counts, int), [counts]),
        "lacking": Frame({"rater": str, **dict.fromkeys(numbers, int)}, imported["lacking"]),
    }


def analysis_report(result: Mapping[str, Any]) -> str:
    from mmbench.study.analysis.tables import analysis_text  # scipy is slow to load

    command = result["correction_command"]
    pointer = f"To correct the assessor with these ratings: {command}\n" if command else ""
    return f"{analysis_text(dict(result))}\n\n{pointer}Report: {result['report']}"


def analysis_frames(result: Mapping[str, Any]) -> dict[str, Frame]:
    criteria = [("composite", result["composite"]), *result["by_criterion"].items()]
    systems = (
        {"system": system, "criterion": criterion, **figures}
        for criterion, by_system in criteria
        for system, figures in by_system.items()
    )
    assessors = (
        {"assessor": assessor.removeprefix(ASSESSOR_PREFIX), "criterion": criterion, **agreement}
        for assessor, overall in result["assessors"].items()
        for criterion, agreement in [("all", overall), *overall["by_criterion"].items()]
    )
    spread = dict.fromkeys(["mean", "sd", "median"], float)
    kappa = dict.fromkeys(["agreement", "kappa", "low", "high", "linear", "quadratic"], float)
    agreed = {"responses": int, "with_people": float, "among_people": float}
    pairs = (pair | ends(pair["interval"]) for pair in result["kappa"])
    return {
        "systems": Frame({"system": str, "criterion": str, "n": int, **spread}, systems),
        "raters": Frame({"first": str, "second": str, "criterion": str, "n": int, **kappa}, pairs),
        "assessors": Frame({"assessor": str, "criterion": str, **agreed}, assessors),
    }
