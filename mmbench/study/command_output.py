"""A study's results as the text that its commands print, and as flat rows."""

from mmbench.analysis.measure_kinds import Summary
from mmbench.report.frames import Columns, Frame, ends
from mmbench.study.ratings import ASSESSOR_PREFIX
from mmbench.study.store import Study


def described(study: Study) -> Summary:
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


def new_study_text(made: Summary) -> str:
    return (
        f"{len(made['raters'])} raters have {made['responses_each']} responses each, in "
        f"{made['scenarios']} scenarios, from: {', '.join(made['systems'])}.\n"
        f"Next: mmbench study serve {made['study']}, or mmbench study export {made['study']}"
    )


def new_study_frames(made: Summary) -> dict[str, Frame]:
    return {"raters": Frame(dict.fromkeys(["name", "group", "path"], str), made["raters"])}


def import_text(counts: Summary) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def import_frames(counts: Summary) -> dict[str, Frame]:
    return {"counts": Frame(dict.fromkeys(counts, int), [counts])}


def analysis_report(result: Summary) -> str:
    from mmbench.study.analysis.tables import analysis_text  # scipy is slow to load

    return f"{analysis_text(result)}\n\nReport: {result['report']}"


def analysis_frames(result: Summary) -> dict[str, Frame]:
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
    return {
        "systems": Frame(_columns("system criterion", "n", "mean sd median"), systems),
        "raters": Frame(
            _columns("first second criterion", "n", "agreement kappa low high linear quadratic"),
            (pair | ends(pair["interval"]) for pair in result["kappa"]),
        ),
        "assessors": Frame(
            _columns("assessor criterion", "responses", "with_people among_people"), assessors
        ),
    }


def _columns(names: str, count: str, figures: str) -> Columns:
    return {
        **dict.fromkeys(names.split(), str),
        count: int,
        **dict.fromkeys(figures.split(), float),
    }
