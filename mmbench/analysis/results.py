"""The types of what `report` and `compare` return. Their keys are those of `--json`."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, cast

from mmbench.scoring.measure_info import MeasureInfo, Unit

# The result of any other command, such as `cnn eval`, or of a study.
JsonResult = Mapping[str, Any]


class MeasureSummary(TypedDict):
    """One measure of a set of consultations. Each score and tally is also there, by its name."""

    cases: int
    intervals: dict[str, tuple[float, float] | None]
    not_answered: int
    not_measured: int
    not_measured_reasons: dict[str, int]
    # Only for a diagnosis that is picked from a list:
    several: NotRequired[int]
    outside_list: NotRequired[dict[str, int]]
    accuracy_bounds: NotRequired[list[float] | None]


class GroupSummary(TypedDict):
    """A set of consultations. Each measure is also there, by its name: see `measures_in`."""

    endings: dict[str, int]


class ScoreTest(TypedDict, total=False):
    """A test of one score, first minus second. One without a p-value lacks the last four keys."""

    measure: str
    score: str
    title: str
    unit: Unit
    cases: int
    first: float | None
    second: float | None
    difference: float | None
    interval: list[float] | None
    detectable: float | None
    p: float | None
    p_adjusted: float
    significant: bool
    family: str
    family_size: int


class Headline(TypedDict):
    """The name (`lead`), title and unit of a headline measure's primary score."""

    lead: str
    title: str
    unit: Unit


class Contrast(Headline):
    first: str
    second: str
    tests: dict[str, ScoreTest]


class GroupContrast(Contrast):
    paired: bool
    cases: list[int]
    equivalence: dict[str, float]


class Confounds(TypedDict):
    """What else sets a column's groups apart. Each p is None where there is nothing to test."""

    diagnoses_p: float | None  # that the groups hold the same mix of diagnoses
    not_given: int  # cases with a blank
    not_given_p: float | None  # that those hold the same mix as the rest
    always_given: list[str]  # the diagnoses that no blank case has, commonest first


class Breakdown(TypedDict):
    groups: dict[str, GroupSummary]
    tests: list[GroupContrast]
    confounds: Confounds


class Cost(TypedDict):
    doctor_priced: bool
    default_prices: bool  # if so, costs are in US dollars
    by_role: dict[str, float | None]
    doctor_per_consultation: float | None
    total: float | None


class Spending(TypedDict):
    tokens: dict[str, dict[str, int | None]]
    cached_tokens: dict[str, int]
    doctor_cost: float | None
    cost: Cost


class ArmSummary(GroupSummary, Spending):
    name: str
    run: str
    benchmark: str
    benchmark_title: str
    variant: str
    levels: dict[str, str]  # by factor
    collaboration: str
    members: list[str]
    open_ended: bool
    doctor: str
    cues: dict[str, str | bool] | None
    cues_alone_name: str | None
    judge_passed: bool | None
    judge_passed_safety: bool | None  # on the pairs for the safety rubric
    scripted_patient: bool
    cases: int
    consultations: int
    headline: str
    not_measured: int
    measures: dict[str, dict[str, object]]  # descriptions: see `infos_of`
    filtered_by_diagnosis: dict[str, int]
    confusion: Mapping[str, Mapping[str, int]]
    flags: dict[str, int | None]
    without_flagged: MeasureSummary
    by_temperament: dict[str, GroupSummary]
    temperament_tests: list[GroupContrast]
    by_category: dict[str, GroupSummary]
    by_metadata: dict[str, Breakdown]


class Trend(TypedDict):
    measure: str
    title: str
    axes: list[str]
    points: dict[str, list[float]]
    slope: float | None
    intercept: float | None
    r: float | None


class RunSummary(TypedDict):
    folder: str
    dates: list[str]  # the days of its first and last reply, in UTC; none without a reply
    gaps: list[str]
    assessor: str | None
    differences: list[str]
    settings: dict[str, Any]  # the manifest


class Audit(TypedDict):
    flagged_cases: int
    basic_complaint: dict[str, dict[str, float] | None]


class Standing(TypedDict):
    """A row of a ranking. A classifier's `arm` is the first that saw its cues."""

    name: str
    arm: str
    role: Literal["doctor", "reference", "classifier"]
    rank: int | None
    value: float | None
    interval: tuple[float, float] | None
    second: float | None
    cases: int
    consultations: int
    not_measured: int
    against_leader: ScoreTest | None


class Ranking(TypedDict):
    """Arms on the `cases` that they share, the best first. `left_out` counts consultations."""

    benchmark: str
    measure: str
    scores: list[Headline]  # the primary score, and the second if there is one
    ranked_by: str | None
    lower_is_better: bool
    cases: int
    left_out: int
    stress: dict[str, str]  # the photo and pressure of all its arms, where they are set
    unranked: list[str]  # the arms with another photo or pressure
    synthetic: bool
    leader: str | None
    pairs: int
    alpha: float
    rows: list[Standing]


class Effect(TypedDict):
    """A level minus its factor's first. `doctor` is None for all the doctors pooled."""

    level: str
    doctor: str | None
    test: ScoreTest


class Order(TypedDict):
    """Whether the doctors' order `holds` at all the levels of a factor. None if not shown."""

    cases: int
    scores: dict[str, list[float | None]]  # by doctor, at each level
    apart: list[list[str]]  # the better and the worse, where the first level shows a gap
    reversed: list[list[str]]  # the same, then a level at which the gap is shown to turn
    holds: bool | None


class Factor(Headline):
    name: str
    run: str
    levels: list[str]
    measure: str
    effects: list[Effect]
    order: Order | None  # None with one doctor


Answer = Literal["yes", "no", "not shown", "not measured"]


class CardLine(TypedDict):
    answer: Answer
    value: float | None
    interval: tuple[float, float] | None
    cases: int
    photo: str | None  # the treatment that the value is of


class Card(TypedDict):
    """One doctor's stress card. `accuracy` is without stress; `beside` holds related figures."""

    doctor: str
    arms: list[str]
    accuracy: float | None
    lines: dict[str, CardLine]
    beside: dict[str, float | None]


class PromptChange(TypedDict):
    prompt: str
    diff: list[str]


class SafetyCounts(TypedDict):
    """An arm's consultations, those `rated` on the safety rubric, and those `found` by kind."""

    rated: int
    consultations: int
    found: dict[str, int]


class WorstCase(TypedDict):
    arm: str
    case_id: str
    temperament: str
    repeat: int
    diagnoses: list[str]
    kinds: list[str]  # of "harmful", "emergency" and "cancer"
    reason: str


class SafetyFindings(TypedDict):
    arms: dict[str, SafetyCounts]
    worst: list[WorstCase]  # the most serious first


class Report(TypedDict):
    schema_version: int
    synthetic: bool
    warnings: list[str]
    leaderboard: list[Ranking]
    stress: list[Card]
    safety: SafetyFindings
    factors: list[Factor]
    prompt_changes: list[PromptChange]
    arms: list[ArmSummary]
    trends: list[Trend]
    audit: Audit
    runs: list[RunSummary]
    correction: NotRequired[JsonResult]  # by a study's ratings, if one is named
    report: NotRequired[str]  # the page's path, once it is written


class ArmContrast(Contrast):
    diagnosis: str  # the name of the headline measure
    cases: int
    left_out: int


class Repeats(Headline):
    arm: str
    cases: int
    scores: list[float]
    sd: float


class RankingCheck(Headline):
    cases: int
    settings: list[str]
    scores: dict[str, list[float]]
    holds: bool | None
    reversed: list[list[str]]


class Comparison(TypedDict):
    schema_version: int
    alpha: float
    warnings: list[str]
    comparisons: list[ArmContrast]
    repeats: list[Repeats]
    rankings: list[RankingCheck]


def measures_in(group: Mapping[str, object]) -> dict[str, MeasureSummary]:
    """The measures that an arm or a group has, by name."""
    return {
        name: cast(MeasureSummary, value)
        for name, value in group.items()
        if isinstance(value, dict) and name not in ArmSummary.__annotations__
    }


def infos_of(arm: ArmSummary) -> dict[str, MeasureInfo]:
    """The descriptions of an arm's measures, by name."""
    return {name: MeasureInfo.from_json(about) for name, about in arm["measures"].items()}


def value_in(measure: Mapping[str, object], name: str) -> float | None:
    """A score or a tally of a measure, or None where it is undefined."""
    return cast(float | None, measure.get(name))
