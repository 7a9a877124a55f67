"""`assess`: rate a stored run, without playing any dialogue again."""

from collections.abc import Collection, Sequence
from pathlib import Path

from mmbench.benchmarks.added_rubrics import tasks_of
from mmbench.benchmarks.registry import find_benchmark, load_prompts, require
from mmbench.consultation.rubric import rubric_hashes
from mmbench.errors import InputError
from mmbench.models.backends import preflight
from mmbench.models.openai.outages import remembering_servers
from mmbench.runs import save_plan
from mmbench.runs.engine.icd_links import Linking
from mmbench.runs.engine.jobs import Job, to_rate
from mmbench.runs.engine.model_pool import ModelSlot
from mmbench.runs.engine.scheduler import Stage, with_second_try
from mmbench.runs.engine.worker import RunContext
from mmbench.runs.engine.writer import locked, save_manifest
from mmbench.runs.fact_check import check_all, checker_to_run, to_check
from mmbench.runs.planning.budget import Budget, prices_of
from mmbench.runs.planning.build_manifest import describe_assessor, own_code_of
from mmbench.runs.planning.config import Experiment
from mmbench.runs.planning.plan import assessor_of
from mmbench.runs.planning.prompt_use import as_begun, unused_prompts
from mmbench.runs.planning.rubrics import check_quoted, column_changes, rubrics_to_add, save_quoted
from mmbench.runs.reload_photos import cases_with_photos
from mmbench.runs.rerun.write import record_assessor
from mmbench.runs.session import open_session
from mmbench.runs.storage import database
from mmbench.runs.storage.compatibility import (
    code_changes,
    manifest_changes,
    merge_manifests,
    refuse_if_changed,
)
from mmbench.runs.storage.read import earlier_manifest
from mmbench.runs.storage.role_keys import ASSESSOR, assessor_key
from mmbench.runs.storage.shards import folders_of


def assess_run(
    run: Path,
    experiment: Experiment,
    tasks: Sequence[str] | None = None,
    only: Collection[object] | None = None,
) -> bool:
    """Rate a run, or `only` some of it, on the benchmark's tasks or these. True if complete."""
    folders = folders_of(run)
    if len(folders) > 1 and experiment.max_cost:
        raise InputError("--max-cost holds for one shard; name each shard's folder in turn")
    done = [_assess(folder, experiment, tasks, only) for folder in folders]
    return all(done)


def _assess(
    folder: Path,
    experiment: Experiment,
    tasks: Sequence[str] | None,
    only: Collection[object] | None,
) -> bool:
    if (assessor := assessor_of(experiment)) is None:
        raise InputError("name the model to assess with: --assessor MODEL")
    if (begun := earlier_manifest(folder)) is None:
        raise InputError(f"{folder} is not a run that has started")
    benchmark = require(find_benchmark(begun.benchmark, experiment.benchmark))
    prompts = as_begun(load_prompts(benchmark, experiment.prompts), begun, assessor.name)
    models = {assessor_key(assessor.name): assessor}
    with locked(folder) as db, remembering_servers():
        earlier = database.stored_manifest(db)
        assert earlier is not None
        pinned = earlier.assessors.get(assessor.name)
        identity = describe_assessor(assessor.settings, benchmark, prompts, pinned)
        rubrics = rubrics_to_add(experiment, benchmark, earlier.arms.values(), earlier)
        added = {
            "added_rubrics": rubrics,
            "assessors": {assessor.name: identity},
            "rubrics": {assessor.name: rubric_hashes(*benchmark.rubrics)},
            "own_code": own_code_of([assessor]),
            "on_trial": [],
            **prices_of(models),
            "overridden_prompts": [n for n in prompts.overridden if n in identity["prompts"]],
            "prompt_texts": prompts.texts_by_hash(),
        }
        manifest, used = earlier.model_copy(update=added), save_plan.stored_results(db)
        unused = unused_prompts(db, earlier, manifest)
        refuse_if_changed(folder, manifest_changes(earlier, manifest, used, unused))
        notes = code_changes(earlier, manifest, used) if assessor.name in used.assessors else []
        checker = checker_to_run(experiment, manifest, earlier)
        manifest = merge_manifests(earlier, manifest, used)
        if (tasks or only is not None) and assessor.name not in earlier.full_assessors:
            manifest.on_trial = [*manifest.on_trial, assessor.name]

        def owed() -> list[Job]:
            jobs = to_rate(db, assessor.name, lambda n: tasks or tasks_of(benchmark, manifest, n))
            return [job for job in jobs if only is None or job.key in only]

        cases = {}
        if jobs := owed():
            preflight(assessor.settings)
        if jobs or any(rubric.columns for rubric in rubrics.values()):
            cases = cases_with_photos(manifest, experiment)
            changed = save_plan.case_changes(db, cases, {job.key.case_id for job in jobs})
            refuse_if_changed(folder, [*changed, *column_changes(db, earlier, cases)])
            check_quoted(rubrics.values(), cases.values())
        budget = Budget.of(db, manifest, models, experiment.max_cost)
        with db:
            save_manifest(db, manifest)
            save_quoted(db, manifest, cases)
            save_plan.add_notes(db, notes)
        record_assessor(db, folder, experiment, assessor, manifest, checker)
        linking = Linking.caught_up(db, manifest, experiment.icd_table)
        slots = {assessor_key(assessor.name): ModelSlot(assessor, identity, ASSESSOR)}
        with open_session(
            db, RunContext(manifest, prompts, {}), experiment, budget, [assessor], linking
        ) as scheduler:
            stages = with_second_try(Stage("Assessing", jobs, slots, assessor.name), owed)
            scheduler.run(scheduler.run_stages(stages, cases))
            scheduler.run(check_all(scheduler, experiment, checker))
        return not owed() and not to_check(db, checker)
