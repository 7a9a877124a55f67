"""Opening a run's case store again, as the run keeps no photos."""

from pathlib import Path

from mmbench.agents.personas import load_personas
from mmbench.benchmarks.manifest import RunManifest
from mmbench.cases.abbreviations import expand_store
from mmbench.cases.case import Case
from mmbench.cases.photos import Photo
from mmbench.cases.store import open_store
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.errors import InputError
from mmbench.files import digest
from mmbench.runs.planning.config import Experiment
from mmbench.runs.storage.database import case_content
from mmbench.runs.storage.read import StoredRun


def cases_with_photos(manifest: RunManifest, experiment: Experiment) -> dict[str, Case]:
    source = manifest.source
    moved = "cases" in experiment.model_fields_set and experiment.cases != source.store
    photo_root = experiment.photo_root or source.photo_root
    try:
        store = open_store(
            experiment.cases if moved else source.store,
            diagnoses=DiagnosisList(manifest.diagnoses),
            temperaments={*load_personas(experiment.personas), *manifest.personas},
            split=experiment.split or source.split or "all",
            photo_root=Path(photo_root) if photo_root else None,
            revision=experiment.cases_revision if moved else source.revision,
        )
    except InputError as error:
        raise InputError(
            f"{error}\nThis needs the run's cases and photos. If they have moved, pass --cases."
        ) from None
    return {case.id: case for case in expand_store(store, source.abbreviations).cases}


def photos_of(run: StoredRun, experiment: Experiment) -> dict[str, Photo]:
    """A run's photos, by the hash of their case."""
    cases = cases_with_photos(run.manifest, experiment)
    photos = {}
    for case_id, case_hash in run.case_hashes.items():
        if case_id not in cases or digest(case_content(cases[case_id])) != case_hash:
            raise InputError(f"the store no longer holds case {case_id} as {run.folder} played it")
        if photo := cases[case_id].photo:
            photos[case_hash] = photo
    return photos
