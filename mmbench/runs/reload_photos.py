"""Opening a run's case store again, as the run keeps no photos."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from mmbench.agents.personas import known_personas
from mmbench.benchmarks.manifest import RunManifest
from mmbench.cases.abbreviations import expand_store
from mmbench.cases.case import Case
from mmbench.cases.photos import Photo, joint_sha256
from mmbench.cases.store import open_store
from mmbench.cases.treatments import ORIGINAL, TREATMENTS, pixels_of, treated
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError
from mmbench.files import digest
from mmbench.plugins import PY
from mmbench.runs.planning.config import Experiment
from mmbench.runs.storage.database import case_content
from mmbench.runs.storage.read import StoredRun
from mmbench.scoring.record import Record

log = logging.getLogger("mmbench")


def cases_with_photos(manifest: RunManifest, experiment: Experiment) -> dict[str, Case]:
    source = manifest.source
    moved = "cases" in experiment.model_fields_set and experiment.cases != source.store
    photo_root = experiment.photo_root or source.photo_root
    try:
        store = open_store(
            experiment.cases if moved else source.store,
            diagnoses=DiagnosisList(manifest.diagnoses),
            temperaments={*known_personas(experiment.personas), *manifest.personas},
            split=experiment.split or source.split or "all",
            photo_root=Path(photo_root) if photo_root else None,
            revision=experiment.cases_revision if moved else source.revision,
            max_photos=source.max_photos,
            rich_columns=source.rich_columns,
        )
    except InputError as error:
        raise InputError(
            f"{error}\nThis needs the run's cases and photos. If they have moved, pass --cases."
        ) from None
    return {case.id: case for case in expand_store(store, source.abbreviations).cases}


def photos_of(run: StoredRun, experiment: Experiment) -> dict[str, Sequence[Photo]]:
    """A run's photos, by the hash of their case."""
    return _originals(run, cases_with_photos(run.manifest, experiment))


def photos_shown(
    run: StoredRun, experiment: Experiment, named: Collection[str]
) -> dict[str, Sequence[Photo]]:
    """The same, and what each doctor saw by `treated_key`. A `py:` treatment must be `named`."""
    cases = cases_with_photos(run.manifest, experiment)
    photos, seed = _originals(run, cases), run.manifest.seed
    usable = {arm.photo for arm in run.manifest.arms.values()} - {ORIGINAL}
    for spec in sorted(usable):
        if spec not in named and spec.partition(":")[0] not in TREATMENTS.targets:
            advice = f"pass --treatment {spec}" if spec.startswith(PY) else "install its package"
            log.warning(f"The page lacks the pictures that the treatment {spec} made; {advice}.")
            usable.remove(spec)
    for record in run.records:
        spec, donor = run.manifest.arms[record.key.arm].photo, None
        if spec not in usable or (key := treated_key(run, record)) in photos:
            continue
        if record.donor:
            donor = cases.get(record.donor.case_id)
            if not (donor and joint_sha256(donor.photos) == record.donor.photo_sha256):
                raise InputError(
                    f"the store no longer holds the photo of case {record.donor.case_id} "
                    f"as {run.folder} showed it"
                )
        seen = treated(cases[record.key.case_id], spec, seed, donor).photos
        # Only a plug-in may withhold the photo, and only running it tells.
        built_in = spec.partition(":")[0] in TREATMENTS.built_in
        if shown := [photo for photo in seen if built_in or pixels_of(photo)]:
            photos[key] = shown
    return photos


def treated_key(run: StoredRun, record: Record) -> str:
    """A name for the pictures that the doctor saw. Arms that saw the same ones share it."""
    if record.donor:
        return record.donor.photo_sha256
    case_id, spec = record.key.case_id, run.manifest.arms[record.key.arm].photo
    return digest([run.case_hashes[case_id], case_id, spec, run.manifest.seed])


def _originals(run: StoredRun, cases: Mapping[str, Case]) -> dict[str, Sequence[Photo]]:
    photos: dict[str, Sequence[Photo]] = {}
    for case_id, case_hash in run.case_hashes.items():
        if case_id not in cases or digest(case_content(cases[case_id])) != case_hash:
            raise InputError(f"the store no longer holds case {case_id} as {run.folder} played it")
        if own := cases[case_id].photos:
            photos[case_hash] = own
    return photos
