"""The results of the `study` commands as printed text and as data frames."""

from collections.abc import Mapping
from typing import Any

from mmbench.report.frames import Frame, ends
from mmbench.study.ratings import ASSESSOR_PREFIX
from mmbench.study.store import Study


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
    }


def new_study_text(made: Mapping[str, Any]) -> str:
    return (
        f"{len(made['raters'])} raters have {made['responses_each']} responses each, in "
        f"{made['scenarios']} scenarios, from: {', '.join(made['systems'])}.\n"
        f"Next: mmbench study serve {made['study']}, or mmbench study export {made['study']}"
    )


def new_study_frames(made: Mapping[str, Any]) -> dict[str, Frame]:
    return {"raters": Frame(dict.fromkeys(["name", "group", "path"], str), made["raters"])}


def import_text(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def import_frames(counts: Mapping[str, Any]) -> dict[str, Frame]:
    return {"counts": Frame(dict.fromkeys(counts, int), [counts])}


def analysis_report(result: Mapping[str, Any]) -> str:
    from mmbench.study.analysis.tables import analysis_text  # scipy is slow to load

    return f"{analysis_text(dict(result))}\n\nReport: {result['report']}"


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
