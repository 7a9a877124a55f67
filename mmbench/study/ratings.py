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

ASSESSOR_PREFIX = "assessor "  # so that no model is taken for a rater of its name


def _mark(origin: Origin, rater: str, criterion: str, score: object, **more: str) -> HumanRating:
    words = (origin.scenario_words, origin.response_words)
    return HumanRating(
        f"{rater}'s rating of {origin.item}",
        *(origin.item, origin.system, rater, criterion, str(score), more.pop("text", "")),
        *(origin.temperament, str(origin.repeat)),
        scenario_words="" if words[0] is None else str(words[0]),
        response_words="" if words[1] is None else str(words[1]),
        **more,
    )


def _rated(study: Study) -> Iterator[tuple[Origin, HumanRating]]:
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
            for criterion in work.exhibit.criteria:
                origin, score = origins[work.code], work.answers.get(criterion.id, "")
                yield origin, _mark(origin, rater.name, criterion.id, score, **more)


def raters_ratings(study: Study) -> list[HumanRating]:
    """A row for every question that was asked. Its score is empty where none was given."""
    return [mark for _, mark in _rated(study)]


def ratings_of_run(study: Study, run: Path) -> list[HumanRating]:
    """Those that were given on this run, under its own names of the arms."""
    if study.design.rubric is None or study.design.rubric.name != MINI_CEX:
        raise InputError(
            f"an assessor is qualified on {MINI_CEX}, and {study.folder} is a study of something "
            "else. `mmbench study analyze` gives assessors' agreement on any rubric."
        )
    rated = [(origin, mark) for origin, mark in _rated(study) if origin.run == str(run.resolve())]
    if not rated:
        raise InputError(f"{study.folder} was not drawn from a run at {run.resolve()}")
    if not any(mark.score for _, mark in rated):
        raise InputError(f"nobody has rated anything of {run} in {study.folder} yet")
    return [mark._replace(system=origin.arm) for origin, mark in rated]


def assessors_ratings(study: Study, warnings: list[str]) -> Iterator[HumanRating]:
    """What the runs' assessors gave the same responses, also if they did so after the draw."""
    rubric = study.design.rubric
    assert rubric is not None
    ids = {criterion.id for criterion in rubric.criteria}
    origins = dict.fromkeys(study.origins().values())
    for folder in dict.fromkeys(origin.run for origin in origins if origin.run):
        try:
            records = {record.key: record for record in read_run(Path(folder)).records}
        except InputError as error:
            warnings.append(f"The assessors are left out, as their run cannot be read: {error}")
            continue
        for origin in (origin for origin in origins if origin.run == folder):
            record = records.get(Key(origin.arm, origin.item, origin.temperament, origin.repeat))
            for assessor, by_task in record.ratings.items() if record else ():
                scores = by_task[rubric.name].scores if rubric.name in by_task else {}
                for criterion, score in scores.items():
                    if criterion.partition("@")[0] in ids:
                        yield _mark(
                            origin, ASSESSOR_PREFIX + assessor, criterion, score, kind="model"
                        )
