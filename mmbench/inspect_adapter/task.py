"""What Inspect registers. It loads this module for every command, so the rest is imported late."""

from inspect_ai import Task, task
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver


@task(name="3mdbench")
def three_md(
    cases: str | None = None,
    cases_revision: str | None = None,
    split: str | None = None,
    photo_root: str | None = None,
    diagnoses: str | None = None,
    limit: int | None = None,
    seed: int | None = None,
    variant: str | None = None,
    temperament: str | None = None,
    max_utterances: int | None = None,
    personas: str | None = None,
    prompts: str | None = None,
    end_marker: str | None = None,
    cues: str | None = None,
    cue_probabilities: bool | None = None,
    allow_overlap: bool | None = None,
    patient: str | None = None,
    assessor: str | None = None,
    omit: dict[str, list[str]] | None = None,
) -> Task:
    """3MDBench, with the model roles doctor, patient and assessor.

    The arguments are an experiment file's keys, with its defaults. `patient="scripted"` and
    `assessor="none"` stand in for those two roles. `omit` names, by role, the sampling
    parameters that are not to be sent.
    """
    settings = dict(locals())
    from mmbench.inspect_adapter.runner import SampleRunner

    runner = SampleRunner(**settings)

    @solver
    def consultation() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await runner.run(state)
            return state

        return solve

    return Task(runner.samples(), solver=consultation(), scorer=verdicts())


# F1 is no mean of samples, so it must see every epoch as it was played.
@metric(scores="unreduced")
def report() -> Metric:
    """The figures of `mmbench report`."""

    def compute(scores: list[SampleScore]) -> Value:
        from mmbench.inspect_adapter.scoring import figures_of

        return figures_of([each.score for each in scores])

    return compute


@scorer(metrics=[report()])
def verdicts() -> Scorer:
    """Whether the told and the filed diagnosis are right. It calls no model."""

    async def score(state: TaskState, target: Target) -> Score:
        from mmbench.inspect_adapter.scoring import score_of

        return score_of(state)

    return score
