"""Keeping an experiment file in a run's folder, from which anyone can run it again."""

import logging
import os
import sqlite3
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tomlkit

from mmbench.benchmarks.manifest import OPTIONS, Identity, RunManifest
from mmbench.consultation.rubric import built_in_names, built_in_rubric
from mmbench.errors import InputError
from mmbench.files import atomic_write, digest, read_text
from mmbench.models.settings import NamedModel
from mmbench.runs.planning.arms import PlannedArm
from mmbench.runs.planning.config import NONE, Experiment
from mmbench.runs.planning.plan import Plan
from mmbench.runs.planning.variables import models_named
from mmbench.runs.rerun.header import assessor_file, header, is_portable
from mmbench.runs.rerun.portable import INPUTS, Pins, Portable, Table
from mmbench.runs.storage.role_keys import EMBEDDER, RERANKER
from mmbench.settings_fields import settings_of

NAMES = ("experiment.toml", "experiment.rerun.toml")  # the second, if the first is the user's
_MARK = "# Written by mmbench, which leaves it alone once it is edited. Checksum: "
_NEVER = ("models", "batch", "ray", "workers", "rubrics")  # rubrics come from the manifest
_OF_AN_ARM = ("cues", "cue_probabilities", "references", "factors", *OPTIONS)
_IN_ARMS = ("arms", "doctors", "variants", "collaborations", "moderator", "open_ended", *_OF_AN_ARM)
_OF_THE_STORE = ("cases", "cases_revision", "split", "photo_root")
_FACT_CHECK = ("embedder", "embedder_prefix", "contradictions")
_DIALOGUE = (
    *("patient", "examiner", "temperament", "personas", "max_utterances", "end_marker"),
    *("reranker", "scripted_threshold", *_FACT_CHECK),
)
log = logging.getLogger("mmbench")


def record_run(
    db: sqlite3.Connection,
    folder: Path,
    plan: Plan,
    manifest: RunManifest,
    checker: Identity | None,
) -> None:
    """Add this command to the folder's experiment file."""
    with _never_fatal(folder):
        path, earlier = _own_file(folder)
        if path.name != NAMES[0] and not earlier:
            log.warning("%s is yours, and may hold keys. The one to share is %s.", NAMES[0], path)
        if plan.assessor:
            _write_assessor(folder, plan.experiment, plan.assessor, manifest, checker)
        table = _run_table(db, folder, plan, manifest, checker or manifest.fact_checker, earlier)
        _write(path, header(db, path, table, manifest), table)


def record_assessor(
    db: sqlite3.Connection,
    folder: Path,
    experiment: Experiment,
    assessor: NamedModel,
    manifest: RunManifest,
    checker: Identity | None,
) -> None:
    """Keep an assessor's settings, and have the folder's experiment file point to them."""
    with _never_fatal(folder):
        _write_assessor(folder, experiment, assessor, manifest, checker)
        path, table = _own_file(folder)
        if table:
            if table.get("assessor") != NONE:
                table |= _rubrics(folder, folder, manifest)
            _write(path, header(db, path, table, manifest), table)


@contextmanager
def _never_fatal(folder: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError) as error:
        log.warning("The experiment file in %s lacks this command: %s", folder, error)


def _run_table(
    db: sqlite3.Connection,
    folder: Path,
    plan: Plan,
    manifest: RunManifest,
    checker: Identity | None,
    earlier: Table,
) -> Table:
    experiment, source = plan.experiment, manifest.source
    kept = _kept(earlier, plan, manifest)
    (repeats,) = db.execute("SELECT coalesce(max(repeat), 0) + 1 FROM consultations").fetchone()
    settled: Table = {
        "benchmark": manifest.benchmark,
        "cases": source.store,
        "cases_revision": source.revision,
        "seed": manifest.seed,
        "repeats": max(repeats, experiment.repeats),
        "metrics": tuple(filter(is_portable, manifest.metrics)) or None,
    }
    if source.cases > len(plan.cases):
        settled["limit"] = earlier.get("limit") if earlier or plan.shard else source.cases
    if choices := manifest.temperament_choices:
        settled["temperament"] = choices[0] if len(choices) == 1 else choices
    pins = _checker_pins(experiment, checker)
    role = EMBEDDER if experiment.matches_by_embedding else RERANKER
    for name, patient in plan.patients.items():
        identity = manifest.for_arm(name).patient or {}
        pins = [*pins, (patient.model.settings, identity.get(role, identity))]
        if patient.scripted:  # named even if it is the default, so that it can be pinned
            settled[role] = getattr(experiment, role)
    if plan.patients and not plan.scripted:
        if manifest.no_fact_check:
            settled["embedder"] = NONE
        elif checker and "embedder" not in kept:
            settled["embedder"] = experiment.embedder
    if plan.examiner:
        pins = [*pins, (plan.examiner.settings, manifest.examiner)]

    named = models_named(kept)
    models = {key: table for key, table in earlier.get("models", {}).items() if key in named}
    portable = Portable(experiment, folder, folder / INPUTS, models)
    arms = {arm["name"]: arm for arm in kept.pop("arms")}
    arms |= {name: _arm_table(portable, arm, manifest) for name, arm in plan.arms.items()}
    given = experiment.model_copy(update=settled)
    table = portable.table(given, pins, without=(*_NEVER, *_IN_ARMS, *kept, "assessor")) | kept
    if plan.assessor:  # one that joined later may be a newer commit of the patient's model
        pins = [(plan.assessor.settings, manifest.assessors[plan.assessor.name])]
    table |= portable.table(given, pins, without=Experiment.model_fields.keys() - {"assessor"})
    if plan.assessor:
        table |= _rubrics(folder, folder, manifest)
    in_order = [
        arms[name] | ({"levels": arm.levels} if arm.levels else {})
        for name, arm in manifest.arms.items()
        if name in arms
    ]
    return table | {"arms": in_order, "models": portable.models}


def _kept(earlier: Table, plan: Plan, manifest: RunManifest) -> Table:
    """What earlier commands put in the run, and this one does not restate."""
    given, others = plan.experiment.model_fields_set, manifest.arms.keys() - plan.arms.keys()
    keys: list[str] = []
    if others:
        keys += [key for key in ("icd_table", "allow_overlap") if key not in given]
    personas = set(manifest.personas).union(*manifest.arm_personas.values())
    if personas - plan.personas.keys() and "personas" not in given:
        keys.append("personas")
    if others and "prompts" not in given:
        keys.append("prompts")
    if manifest.patient and not plan.patient:
        keys.append("patient")
    if manifest.patients and not plan.patients:
        keys += _DIALOGUE
    elif not plan.scripted and given.isdisjoint(_FACT_CHECK):
        keys += _FACT_CHECK
    arms = [arm for arm in earlier.get("arms", ()) if arm["name"] in others]
    return {key: earlier[key] for key in keys if key in earlier} | {"arms": arms}


def _arm_table(portable: Portable, arm: PlannedArm, manifest: RunManifest) -> Table:
    """An arm that stands alone: it has its name, and what it took from the experiment."""
    own, experiment, stored = arm.settings, portable.experiment, manifest.arms[arm.name]
    settled: Table = {"name": arm.name, "variant": arm.variant}
    if arm.cues:
        settled["cues"] = arm.cues.source.path
        settled["cue_probabilities"] = arm.cues.probabilities
    if arm.references:
        settled["references"] = own.references or experiment.references
    models = (model.settings for model in arm.models.values())
    pins = list(zip(models, (stored.doctor, *stored.members), strict=True))
    if arm.patient:
        pins.append((arm.patient.model.settings, stored.patient or {}))
    table = portable.table(own.model_copy(update=settled), pins)
    return {"name": arm.name} | table


def _checker_pins(experiment: Experiment, checker: Identity | None) -> Pins:
    named = {"embedder": experiment.embedder, "nli": experiment.contradictions}
    pins = []
    for role, identity in (checker or {}).items():
        with suppress(KeyError, InputError):  # a part that this command names no model for
            pins.append((experiment.model(named[role]).settings, identity))
    return pins


def _write_assessor(
    folder: Path,
    experiment: Experiment,
    assessor: NamedModel,
    manifest: RunManifest,
    checker: Identity | None,
) -> None:
    path = folder / assessor_file(assessor.name)
    if path.exists() and _written(path) is None:
        return
    portable = Portable(experiment, path.parent, folder / INPUTS)
    pins = [(assessor.settings, manifest.assessors[assessor.name])]
    others = Experiment.model_fields.keys() - settings_of(Experiment, rating=True).keys()
    without = {*others, *_NEVER, *_OF_THE_STORE, "metrics"}
    table = portable.table(experiment, [*pins, *_checker_pins(experiment, checker)], without)
    lines = ["One assessor's settings, for `mmbench assess RUN --experiment THIS_FILE`."]
    table |= _rubrics(folder, path.parent, manifest)
    _write(path, lines, table | {"models": portable.models})


def _rubrics(folder: Path, base: Path, manifest: RunManifest) -> Table:
    """The setting that names the run's rubrics from `base`, with a copy of each file."""
    named = []
    for name, rubric in manifest.added_rubrics.items():
        if name in built_in_names() and rubric == built_in_rubric(name):
            named.append(name)
            continue
        text = tomlkit.dumps(rubric.model_dump(mode="json", exclude_none=True))
        path = folder / INPUTS / f"rubric-{digest(text)[:8]}.toml"
        path.parent.mkdir(exist_ok=True)
        with atomic_write(path) as draft:
            draft.write_text(text, "utf-8")
        named.append(Path(os.path.relpath(path, base)).as_posix())
    return {"rubrics": named} if named else {}


def _own_file(folder: Path) -> tuple[Path, Table]:
    """The file that may be written, and what it holds so far."""
    paths = [folder / name for name in NAMES]
    for path in paths:
        if (table := _written(path)) is not None:
            return path, table
    for path in paths:
        if not path.exists():
            return path, {}
    raise InputError(f"{' and '.join(NAMES)} are both yours; move one of them")


def _written(path: Path) -> Table | None:
    """A file's settings, if it is just as `_write` left it."""
    with suppress(InputError):
        first, _, rest = read_text(path).partition("\n")
        if first == _MARK + digest(rest)[:12]:
            return tomllib.loads(rest)
    return None


def _write(path: Path, lines: list[str], table: Table) -> None:
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    comments = "".join(f"# {line}".rstrip() + "\n" for line in ["", *printable])
    rest = f"{comments}\n{tomlkit.dumps(table)}"
    with atomic_write(path) as draft:
        draft.write_text(f"{_MARK}{digest(rest)[:12]}\n{rest}", "utf-8")
