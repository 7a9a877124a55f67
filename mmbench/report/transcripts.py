"""The transcript browser's data. Consultations are packed in chunks, unpacked when shown."""

import base64
import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from mmbench.analysis.scored_arms import ScoredArm
from mmbench.cases.photos import Photo
from mmbench.consultation.rubric import built_in_rubric, rubric_hashes
from mmbench.models.types import Picture
from mmbench.scoring.audit.flags import KINDS
from mmbench.scoring.diagnosis import TOLD, Answers
from mmbench.scoring.record import Flag, Record

CHUNK = 200
THUMBNAIL_SIDE = 320


def browser_data(arms: Sequence[ScoredArm], photos: Mapping[str, Photo]) -> dict[str, Any]:
    """The data for the page. Chunks and `photos` (by case hash) are made one at a time."""
    consultations = (
        _transcript(record, flags, arm)
        for arm in arms
        for record, flags in zip(arm.records, arm.flags, strict=True)
    )
    chunks = iter(lambda: list(islice(consultations, CHUNK)), [])
    return {
        "index": {
            "arms": [arm.name for arm in arms],
            "rows": [row for number, arm in enumerate(arms) for row in _rows(number, arm)],
            "chunkSize": CHUNK,
            "flags": KINDS,
            "rubrics": _rubrics(),
        },
        "chunks": map(_packed, chunks),
        "photos": (
            (key, Picture(p.load()).within(THUMBNAIL_SIDE).data_url) for key, p in photos.items()
        ),
    }


def _rubrics() -> dict[str, dict[str, Any]]:
    return {
        name: {c.id: {"title": c.title, "scale": c.scale} for c in built_in_rubric(name).criteria}
        for name in rubric_hashes()
    }


def _packed(value: object) -> str:
    return base64.b64encode(gzip.compress(json.dumps(value).encode(), 3, mtime=0)).decode()


def _rows(number: int, arm: ScoredArm) -> Iterator[list[Any]]:
    """What the filters and the list need."""
    for record, answer, verdict, flags in zip(
        arm.records, _answers(arm), arm.main.verdicts(), arm.flags, strict=True
    ):
        truth = "; ".join(record.case.diagnoses)
        yield [number, *record.key[1:], truth, "; ".join(answer), verdict, len(flags)]


def _answers(arm: ScoredArm) -> Sequence[Sequence[str]]:
    if isinstance(arm.main, Answers):
        return arm.main.answers
    if arm.assessor and arm.headline == TOLD:
        return [record.told(arm.assessor) for record in arm.records]
    return [record.filed[: 1 if arm.arm.open_ended else None] for record in arm.records]


def _transcript(record: Record, flags: Sequence[Flag], arm: ScoredArm) -> dict[str, Any]:
    consultation = record.consultation
    return {
        "caseHash": arm.run.case_hashes[record.key.case_id],
        "complaints": record.case.additional_complaints,
        "ending": record.ending,
        "detail": consultation.detail if consultation else "",
        "turns": [
            [t.speaker, t.text, t.rationale, t.reasoning, t.cut_off, t.addressee, t.part]
            for t in (consultation.turns if consultation else ())
        ],
        "chart": asdict(record.case.record) if record.case.record else None,
        "rounds": consultation.rounds if consultation else None,
        "consensus": consultation.consensus if consultation else None,
        "links": [
            [kind, name, link.code, link.title, link.score]
            for kind, name, link in record.named_links()
        ],
        "conclusion": asdict(consultation.conclusion)
        if consultation and consultation.conclusion
        else None,
        "cues": [[cue.diagnosis, cue.probability] for cue in record.cues],
        "ratings": [
            {"assessor": name, "task": task, **vars(rating)}
            for name, by_task in record.ratings.items()
            for task, rating in by_task.items()
        ],
        "flags": flags,
    }
