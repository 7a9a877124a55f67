"""From consultations to published scores, against scikit-learn and arithmetic."""

from collections import Counter
from dataclasses import replace
from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from mmbench.benchmarks.ai_hospital import scores as hospital
from mmbench.benchmarks.ai_hospital.overlap import overlap
from mmbench.benchmarks.dynamicare import scores as ranking
from mmbench.benchmarks.mediq import scores as choices
from mmbench.benchmarks.three_md import open_ended_scores
from mmbench.cases.case import Case
from mmbench.cases.medical_record import MedicalRecord
from mmbench.consultation.rubric import Rating
from mmbench.consultation.transcript import Conclusion, Consultation, Ending
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd.link import Link
from mmbench.runs.storage.database import CONSULTATION, to_json
from mmbench.scoring.coded_diagnosis import Naming
from mmbench.scoring.diagnosis import Answers, filed, told
from mmbench.scoring.measure import ANSWERED
from mmbench.scoring.record import Key, Record
from mmbench.scoring.transcript_stats import TranscriptStats
from tests.properties.seeded import seeded

LIST = load_diagnoses()
LABELS = ["acne", "eczema", "psoriasis", "stye"]
CODES = {"acne": "L709", "eczema": "L309", "psoriasis": "L409", "stye": "H000", "vapours": None}
LINKS = {name: Link(code, name, 1, (code,) if code else ()) for name, code in CODES.items()}
TRUTH = st.sampled_from(LABELS)
ANSWER = st.lists(st.sampled_from(list(CODES)), max_size=3, unique=True).map(tuple)
# A case's truth, and the answer of each of its repeats.
CASES = st.lists(st.tuples(TRUTH, st.lists(ANSWER, min_size=1, max_size=3)), min_size=1, max_size=8)
UNMEASURED = [None, Ending.PATIENT_FAILED, Ending.SERVER_FAILED, Ending.FILTERED]
UNANSWERED = [Ending.DOCTOR_EMPTY, Ending.DOCTOR_REFUSED, Ending.COMPLETED, Ending.CAP]


def record(number, truth, answer=(), ending=Ending.COMPLETED, links=LINKS):
    """A case that every benchmark can score."""
    options = dict(zip("ABCD", LABELS, strict=True))
    chart = MedicalRecord(options=options, answer="ABCD"[LABELS.index(truth)])
    ran = ending in (Ending.COMPLETED, Ending.CAP)
    talk = ending and Consultation((), ending, conclusion=Conclusion(answer) if ran else None)
    return Record(
        Key("arm", str(number), "", 0),
        Case(str(number), "It itches.", (), (truth,), record=chart),
        talk and TranscriptStats.from_json(to_json(CONSULTATION, talk).encode()),
        {"judge": {"told": Rating(diagnoses=answer)}} if ran else {},
        links=links,
    )


def records_of(cases):
    return [record(n, truth, each) for n, (truth, answers) in enumerate(cases) for each in answers]


MEASURES = {
    "told": lambda records: told(records, "judge", LIST),
    "filed": lambda records: filed(records, LIST),
    "open-ended": lambda records: open_ended_scores.measures(records, "judge", LIST)["told"],
    "links": lambda records: hospital.measures(records, None, dialogue=False, panel=False)["filed"],
    "ranked": ranking.filed,
    "choice": choices.filed,
}
EACH_MEASURE = pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)


def figures(measure):
    """Every score with the ends of its interval, flat, for `approx`."""
    found = measure.summary()
    ends = {name: found["intervals"][name] or (None, None) for name in measure.scores}
    return [each for name in measure.scores for each in (found[name], *ends[name])]


@seeded(30)
@given(CASES)
def test_f1_and_accuracy_are_scikit_learns_with_each_case_weighing_one(cases):
    rows = [(truth, each, 1 / len(answers)) for truth, answers in cases for each in answers]
    found = MEASURES["told"](records_of(cases)).summary()

    def oracle(rows, average):
        truths, names, weights = zip(*rows, strict=True)
        options = {"labels": sorted(set(truths)), "sample_weight": weights, "zero_division": 0}
        return f1_score(truths, names, average=average, **options)

    ours = [(truth, names[0] if len(names) == 1 else "miss", w) for truth, names, w in rows]
    papers = [(truth, name, weight) for truth, names, weight in rows for name in names]
    truths, names, weights = zip(*ours, strict=True)
    assert found["accuracy"] == pytest.approx(accuracy_score(truths, names, sample_weight=weights))
    assert found["f1_weighted"] == pytest.approx(oracle(ours, "weighted"))
    assert found["f1_macro"] == pytest.approx(oracle(ours, "macro"))
    assert found["f1_paper"] == (pytest.approx(oracle(papers, "weighted")) if papers else None)


@seeded(30)
@given(st.lists(st.tuples(TRUTH, ANSWER), min_size=1, max_size=12), st.permutations(LABELS))
def test_other_names_for_the_diagnoses_change_no_score(rows, labels):
    def scored(names):
        truths = [names[truth] for truth, _ in rows]
        answers = [tuple(names.get(name, name) for name in answer) for _, answer in rows]
        ids = [str(number) for number in range(len(rows))]
        return figures(Answers.of(ids, [ANSWERED] * len(rows), truths, answers, LABELS))

    same, renamed = (dict(zip(LABELS, each, strict=True)) for each in (LABELS, labels))
    assert scored(renamed) == pytest.approx(scored(same))


@EACH_MEASURE
@seeded(15)
@given(CASES, st.data())
def test_order_ids_and_doubled_repeats_change_no_score(measure, cases, data):
    others = records_of(
        [(truth, answers * 2) for truth, answers in data.draw(st.permutations(cases))]
    )
    found = figures(measure(data.draw(st.permutations(others))))
    assert found == pytest.approx(figures(measure(records_of(cases))))


@EACH_MEASURE
@seeded(15)
@given(
    CASES, st.lists(st.tuples(st.integers(0, 9), st.sampled_from(UNMEASURED)), min_size=1), TRUTH
)
def test_what_was_not_measured_is_counted_and_changes_no_score(measure, cases, failures, truth):
    truths = {number: each for number, (each, _) in enumerate(cases)}
    failed = [record(n, truths.get(n, truth), ending=ending) for n, ending in failures]
    found = measure(failed + records_of(cases))
    assume(not found.is_biased())
    assert figures(found) == pytest.approx(figures(measure(records_of(cases))))
    reasons = Counter(ending or "not_run" for _, ending in failures)
    assert (found.summary()["cases"], found.summary()["not_measured_reasons"]) == (
        len(cases),
        reasons,
    )


@EACH_MEASURE
@seeded(15)
@given(CASES, TRUTH, st.sampled_from(UNANSWERED))
def test_what_was_not_answered_is_a_miss(measure, cases, truth, ending):
    def lead(*more):
        found = measure([*records_of(cases), *more])
        name = "recall" if "recall" in found.scores else found.primary_score
        return found.summary()[name], found.summary()["cases"]

    silent = lead(record(len(cases), truth, ending=ending))
    assert silent == pytest.approx(lead(record(len(cases), truth, ("vapours",))))
    assert silent[1] == len(cases) + 1
    assert silent[0] < lead(record(len(cases), truth, (truth,)))[0]


@seeded(30)
@given(CASES, st.data())
def test_the_bounds_of_accuracy_are_what_the_unmeasured_could_have_given(cases, data):
    records = records_of(cases)
    lost = data.draw(st.sets(st.integers(0, len(records) - 1), min_size=1))

    def summary(rating_of):
        changed = [
            replace(r, ratings={"judge": {"told": rating_of(r)}}) if at in lost else r
            for at, r in enumerate(records)
        ]
        return MEASURES["told"](changed).summary()

    bounds = summary(lambda _: Rating(failure="unusable_reply"))["accuracy_bounds"]
    wrong, right = (
        summary(lambda _: Rating()),
        summary(lambda r: Rating(diagnoses=r.case.diagnoses)),
    )
    assert bounds == pytest.approx([wrong["accuracy"], right["accuracy"]])


@seeded(40)
@given(TRUTH, TRUTH, st.sampled_from(["{} or {}", "{}, {}", "{} ({}?)", "{} vs {}"]))
def test_an_open_ended_hedge_is_a_miss_though_it_links_to_the_truth(truth, rival, form):
    assume(truth != rival)
    hedge = form.format(truth, rival)
    records = [record(0, truth, (hedge,), links=LINKS | {hedge: LINKS[truth]})]
    for measure in open_ended_scores.measures(records, "judge", LIST).values():
        assert [measure.summary()[key] for key in ("category", "closeness", "several")] == [0, 0, 1]


ICD_9 = st.sampled_from(["0389", "038", "389", "4019", "4011", "V103", "E8490", "E8497", "E8480"])


@seeded(50)
@given(
    st.lists(
        st.tuples(
            st.lists(ICD_9, min_size=1, max_size=4), st.lists(ICD_9 | st.just(""), max_size=12)
        ),
        min_size=1,
        max_size=5,
    )
)
def test_hit_and_recall_at_k_follow_from_each_true_categorys_first_rank(rows):
    truths, lists = zip(*rows, strict=True)
    ids = [str(number) for number in range(len(rows))]
    found = ranking.ranked(ids, [ANSWERED] * len(rows), truths, lists).summary()

    def first_ranks(true, given, e_length):
        heads = {code[: e_length if code[0] == "E" else 3] for code in true}
        places = [[n for n, code in enumerate(given, 1) if code.startswith(head)] for head in heads]
        return [min(each, default=99) for each in places]

    for suffix, e_length in {"": 3, "_e4": 4}.items():
        ranks = [first_ranks(true, given, e_length) for true, given in rows]
        for k in (5, 10):
            hit = fmean(min(each) <= k for each in ranks)
            recall = fmean(fmean(rank <= k for rank in each) for each in ranks)
            assert (found[f"hit@{k}{suffix}"], found[f"rec@{k}{suffix}"]) == pytest.approx(
                (hit, recall)
            )


NAMES = st.lists(st.sampled_from("abcdef"), max_size=4, unique=True)
ANY_LINK = st.builds(
    Link,
    st.sampled_from([None, "J180", "J189", "M109"]),
    st.just(""),
    st.just(1),
    st.lists(st.sampled_from("wxyz"), max_size=2).map(tuple),
)


@seeded(50)
@given(
    st.lists(st.tuples(NAMES.filter(bool), NAMES), min_size=1, max_size=4),
    st.fixed_dictionaries(dict.fromkeys("abcdef", ANY_LINK)),
)
def test_link_scores_pool_the_best_of_all_pairings(rows, links):
    def by_code(one, other):
        codes = links[one].code, links[other].code
        return one == other or (all(codes) and codes[0][:3] == codes[1][:3])

    def by_candidates(one, other):
        return not set(links[one].candidates).isdisjoint(links[other].candidates)

    def most_pairs(fits, few, many):
        return max(sum(map(fits, few, chosen)) for chosen in permutations(many, len(few)))

    found = overlap([Naming(str(n), ANSWERED, *row, links) for n, row in enumerate(rows)]).summary()
    true, named = (sum(map(len, side)) for side in zip(*rows, strict=True))
    for suffix, fits in {"": by_code, "_paper": by_candidates}.items():
        hits = sum(most_pairs(fits, *sorted(row, key=len)) for row in rows)
        expected = [hits / named if named else None, hits / true, 2 * hits / (named + true)]
        assert [found[key + suffix] for key in ("precision", "recall", "f1")] == pytest.approx(
            expected
        )
    assert found["names"] == pytest.approx(named / len(rows))
