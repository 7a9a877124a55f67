"""A study's ratings, unblinded, as the rows of a long table."""

from collections.abc import Iterator
from pathlib import Path

from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from mmbench.scoring.human_ratings import HumanRating
from mmbench.scoring.record import Key
from mmbench.study.blinded_item import DIAGNOSIS
from mmbench.study.design.rubrics import MINI_CEX
from mmbench.study.store import Origin, Study

ASSESSOR_PREFIX = "assessor "  # keeps a model apart from a rater of the same name


def _row(origin: Origin, rater: str, criterion: str, score: object, **more: str) -> HumanRating:
    words = {"scenario_words": origin.scenario_words, "response_words": origin.response_words}
    return HumanRating(
        f"{rater}'s rating of {origin.item}",
        *(origin.item, origin.system, rater, criterion, str(score), more.pop("text", "")),
        *(origin.temperament, str(origin.repeat)),
        **{column: str(count) for column, count in words.items() if count is not None} | more,
    )


def _rows_with_origins(study: Study) -> Iterator[tuple[Origin, HumanRating]]:
    origins = study.origins()
    for rater in study.raters:
        for work in study.work(rater.name):
            more = {
                "group": rater.group,
                "kind": "simulated" * study.design.simulated,
                "synthetic": "yes" * study.design.synthetic,
                "seconds": "" if work.seconds is None else f"{work.seconds:.1f}",
                "text": str(work.answers.get(DIAGNOSIS, "")),
            }
            for criterion in work.blinded.criteria:
                origin, score = origins[work.code], work.answers.get(criterion.id, "")
                yield origin, _row(origin, rater.name, criterion.id, score, **more)


def raters_ratings(study: Study) -> list[HumanRating]:
    """One row for each question put to each rater. An unanswered one has an empty score."""
    return [row for _, row in _rows_with_origins(study)]


def ratings_of_run(study: Study, run: Path) -> list[HumanRating]:
    """The study's ratings of one run's responses, with the run's arm names as the systems."""
    if study.design.rubric is None or study.design.rubric.name != MINI_CEX:
        raise InputError(
            f"an assessor is qualified on {MINI_CEX}, and {study.folder} is a study of something "
            "else. `mmbench study analyze` gives assessors' agreement on any rubric."
        )
    rated = [each for each in _rows_with_origins(study) if each[0].run == str(run.resolve())]
    if not rated:
        raise InputError(f"{study.folder} was not drawn from a run at {run.resolve()}")
    if not any(row.score for _, row in rated):
        raise InputError(f"nobody has rated anything of {run} in {study.folder} yet")
    return [row._replace(system=origin.arm) for origin, row in rated]


def assessors_ratings(study: Study, warnings: list[str]) -> Iterator[HumanRating]:
    """The assessors' scores of the study's responses, read from the runs as they are now."""
    rubric = study.design.rubric
    assert rubric is not None
    ids = {criterion.id for criterion in rubric.criteria}
    origins = dict.fromkeys(study.origins().values())
    for folder in dict.fromkeys(origin.run for origin in origins if origin.run):
        try:
            run = read_run(Path(folder))
        except InputError as error:
            warnings.append(f"The assessors are left out, as their run cannot be read: {error}")
            continue
        if run.manifest.added_rubrics.get(rubric.name, rubric).digest != rubric.digest:
            warnings.append(
                f"The assessors of {folder} are left out: its rubric {rubric.name} is not this one."
            )
            continue
        records = {record.key: record for record in run.records}
        for origin in (origin for origin in origins if origin.run == folder):
            record = records.get(Key(origin.arm, origin.item, origin.temperament, origin.repeat))
            for assessor, by_task in record.ratings.items() if record else ():
                scores = by_task[rubric.name].scores if rubric.name in by_task else {}
                for criterion, score in scores.items():
                    if criterion.partition("@")[0] in ids:
                        rater = ASSESSOR_PREFIX + assessor
                        yield _row(origin, rater, criterion, score, kind="model")
