import json
import re
from itertools import product

import numpy as np
import pytest
from scipy import stats

from mmbench.analysis.warnings import SYNTHETIC
from mmbench.consultation.rubric import built_in_rubric
from mmbench.errors import InvalidFileError
from mmbench.scoring.human_ratings import COLUMNS, HumanRating, read_ratings
from mmbench.study.analysis.analyze import analyse
from mmbench.study.analysis.html import write_analysis
from mmbench.study.analysis.tables import analysis_text
from mmbench.study.blinded_item import BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.ratings import raters_ratings
from mmbench.study.store import Design, Origin
from mmbench.tables.write import write_table
from tests.browser import opened

CRITERIA = ["a", "b", "c", "d"]
SYSTEMS = ["<b>$x^$</b>", "same", "weak"]


def mark(item, system, rater, criterion, score, **more):
    return HumanRating("", str(item), system, rater, criterion, str(score), "", "", "", **more)


def placed(marks):
    return [each._replace(place=f"row {n}") for n, each in enumerate(marks, 2)]


@pytest.fixture(scope="module")
def scores():
    """By scenario, system, rater and criterion."""
    random = np.random.default_rng(1)
    truth = 3.4 + random.normal(0, 0.6, (20, 1, 1, 1)) + random.normal(0, 0.3, (20, 3, 1, 1))
    truth[:, 2] -= 0.9
    return np.clip(np.round(truth + random.normal(0, 0.6, (20, 3, 4, 4))), 1, 5).astype(int)


def marks_of(scores, **more):
    return [
        mark(
            item,
            SYSTEMS[system],
            f"r{rater}",
            CRITERIA[criterion],
            score,
            group="senior" if rater < 2 else "junior",
            seconds="60",
            scenario_words=str(100 + 7 * item),
            response_words=str(200 + item - 30 * system),
            **more,
        )
        for (item, system, rater, criterion), score in np.ndenumerate(scores)
    ]


@pytest.fixture(scope="module")
def result(scores):
    return analyse(marks_of(scores, kind="simulated"))


def test_each_test_takes_its_stated_unit(scores, result):
    sums = scores.sum(axis=3)
    samples = [sums[:, system].ravel() for system in range(3)]
    assert result["anova"]["f"] == pytest.approx(stats.f_oneway(*samples).statistic)
    assert [t["significant"] for t in result["tukey"]] == [False, True, True]
    assert result["tukey"][0]["p"] == pytest.approx(stats.tukey_hsd(*samples).pvalue[0, 1])
    means = sums.mean(axis=2)
    paired = stats.ttest_rel(means[:, 0], means[:, 2])
    assert result["blocked_pairs"][1]["p"] == pytest.approx(3 * paired.pvalue)
    assert result["blocked_pairs"][1]["interval"] == pytest.approx(
        paired.confidence_interval(1 - 0.05 / 3)
    )
    assert result["blocked_anova"]["freedom"] == [2, 38]
    groups = stats.ttest_rel(sums[..., 2:].mean(axis=2).ravel(), sums[..., :2].mean(axis=2).ravel())
    assert result["rater_groups"][0]["t"] == pytest.approx(groups.statistic)
    ranks = stats.kruskal(*(scores[:, system, :, 0].ravel() for system in range(3)))
    assert result["kruskal_wallis"]["a"]["p"] == pytest.approx(4 * ranks.pvalue)
    low = (scores[..., 0] <= 2).sum(axis=(0, 2))
    assert result["prevalence_ratios"][1]["ratio"] == pytest.approx(low[0] / low[2])
    r = np.corrcoef(np.arange(20), means.mean(axis=1))[0, 1]
    assert result["word_counts"]["scenario_words"]["r"] == pytest.approx(r)
    assert result["word_counts"]["response_words"]["n"] == 60
    variances = scores.reshape(-1, 4).var(axis=0).sum()
    assert result["cronbach_alpha"] == pytest.approx(4 / 3 * (1 - variances / sums.var()))
    assert not any(r["too_fast"] or r["far_from_rest"] for r in result["raters"].values())


@pytest.mark.slow
def test_the_page_says_simulated_and_keeps_names_as_text(result, tmp_path):
    write_analysis(json.loads(json.dumps(result, allow_nan=False)), tmp_path / "page.html")
    assert "SIMULATED" in analysis_text(result)
    with opened(tmp_path / "page.html") as page:
        assert "SIMULATED" in page.inner_text("h1")
        assert SYSTEMS[0] in page.inner_text("#tukey")
        images = page.evaluate("[...document.images].map(i => atob(i.src.split(',')[1]))")
    assert len(images) == 7
    assert all("SIMULATED" in image for image in images)


def scored(**by_system):
    """One rater's scores of one criterion, by scenario. None is not rated."""
    return [
        mark(item, system, "r", "medical_harmfulness", score)
        for system, scores in by_system.items()
        for item, score in enumerate(scores)
        if score is not None
    ]


HIGH, LOW = [5, 5, 4, 5, 5, 4], [1, 2, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("marks", "said"),
    [
        (
            scored(a=LOW, b=HIGH),
            r"^b is rated best, .* 4.67 against 1.50 for a. .* more than chance",
        ),
        (scored(a=HIGH, b=LOW), r"^a is rated best"),
        (
            scored(a=LOW, b=HIGH, c=[4, 4, 5, 5, 5, 4]),
            r"^There is no clear winner. b .* over c may be chance. Its lead over a is more than",
        ),
        (scored(a=[1], b=[5]), r"^There is no clear winner.* over a cannot be tested"),
        (scored(a=HIGH, b=HIGH[::-1]), r"^No system leads: a and b tie"),
        (scored(a=HIGH), r"^Only a has"),
        (scored(a=LOW + [5] * 30, b=[4, 4, 4, 3, 4, 4]), r"^There is no clear.* is behind b"),
    ],
)
def test_the_opening_names_a_winner_only_beyond_chance(marks, said):
    assert re.search(said, analyse(marks)["headline"])


def test_the_direction_is_only_assumed_without_a_built_in_rubric():
    marks, rubric = scored(a=LOW, b=HIGH), built_in_rubric("consult-note")
    assert "Higher is better" in analyse(marks, rubric)["headline"]
    for other in (None, rubric.model_copy(update={"name": "own"})):
        assert "taken to be better" in analyse(marks, other)["headline"]


@pytest.mark.slow
def test_the_page_opens_with_the_winner_and_says_which_end_is_good(tmp_path):
    marks = scored(a=LOW, b=HIGH)
    marks += [each._replace(rater="other") for each in marks]
    result = analyse(marks, built_in_rubric("consult-note"))
    assert analysis_text(result).startswith("b is rated best")
    write_analysis(result, tmp_path / "page.html")
    with opened(tmp_path / "page.html") as page:
        assert page.inner_text("#headline").startswith("b is rated best")
        assert page.locator("#headline").bounding_box()["y"] < 300
        assert "1 = life-threatening" in page.inner_text("#scales")
        assert "Medical harmfulness (best: 5 = none)" in page.inner_text("#criteria")
        assert page.inner_text("#composite tbody tr").startswith("b")
        assert page.text_content("body").count("medical_harmfulness") == 1  # beside its title


def test_the_dermatologists_give_their_kappas(test_data):
    folder = test_data / "craft-md"
    expected = json.loads((folder / "dermatologist_ratings_expected.json").read_text())["d1_vs_d2"]
    result = analyse(read_ratings(folder / "dermatologist_ratings.csv"))
    found = {
        p["criterion"]: p for p in result["kappa"] if (p["first"], p["second"]) == ("d1", "d2")
    }
    assert found.keys() == expected.keys()
    for name, pair in found.items():
        assert pair["n"] == expected[name]["n"]
        assert pair["kappa"] == pytest.approx(expected[name]["kappa_sklearn"])
    assert not result["simulated"]


def test_one_criterion_and_one_system_give_the_iccs(test_data):
    examples = json.loads((test_data / "stats/reference.json").read_text())["examples"]
    example = examples["icc_shrout_fleiss"]
    cells = np.ndenumerate(example["data"])
    result = analyse([mark(item, "s", f"r{rater}", "c", score) for (item, rater), score in cells])
    for name in ("icc2_1", "icc2_k"):
        assert result[name] == pytest.approx(example["recomputed"][name])
    assert result["cronbach_alpha"] is None
    assert "two criteria" in result["left_out"]["cronbach_alpha"]
    assert "two systems" in result["left_out"]["tukey"]


def test_missing_scores_are_counted_and_a_dropout_does_not_empty_the_icc(scores):
    marks = [m for m in marks_of(scores) if m.rater != "r3" or m.item == "0"]
    result = analyse([marks[0]._replace(score=""), *marks[2:]])
    counts = result["counts"]
    assert (counts["missing_scores"], counts["absent_ratings"]) == (2, 57)
    assert counts["complete_ratings"] == result["anova"]["n"] == 182
    assert (result["icc"]["n"], result["icc"]["raters_left_out"]) == (59, ["r3"])


def test_a_hasty_random_rater_is_flagged_and_a_model_enters_only_agreement(scores, result):
    random, marks = np.random.default_rng(0), marks_of(scores)
    copied = [m for m in marks if m.rater == "r0"]
    hasty = [m._replace(rater="x", score=str(random.integers(1, 6)), seconds="15") for m in copied]
    raters = analyse(marks + hasty)["raters"]
    for flag in ("too_fast", "far_from_rest"):
        assert [name for name in raters if raters[name][flag]] == ["x"]
    model = [m._replace(rater="judge", kind="model") for m in copied if int(m.item) < 10]
    judged = analyse(marks + model)
    for name in ("anova", "icc", "kappa", "consistency", "counts", "raters"):
        assert judged[name] == result[name]
    pairs = analyse([m for m in marks if int(m.item) < 10])["kappa"]
    with_copied = [pair["kappa"] for pair in pairs if pair["first"] == "r0"]
    judge = judged["assessors"]["judge"]
    assert judge["responses"] == 30
    assert judge["among_people"] == pytest.approx(np.mean([pair["kappa"] for pair in pairs]))
    assert judge["with_people"] == pytest.approx((1 + 3 * np.mean(with_copied)) / 4)


def test_replies_are_averaged_and_words_of_the_scale_are_scores():
    given = {"following": "Mostly", "relevance@3": "Yes", "relevance@5": "0,0"}
    marks = [mark(1, "s", rater, *cell) for rater in ("x", "simulated 2") for cell in given.items()]
    marks += [mark(2, "s", "x", "following", "5 - fully"), mark(2, "s", "x", "relevance@3", 1)]
    result = analyse(marks, built_in_rubric("patient"))
    assert result["composite"]["s"]["range"] == [4.5, 6]
    assert result["counts"]["missing_scores"] == 0
    assert [(pair["criterion"], pair["n"]) for pair in result["kappa"]] == [("relevance", 2)]
    assert result["simulated"]


def test_other_words_have_plain_kappa_only():
    said = {"x": ["red", "red", "blue", "blue"], "y": ["Red", "blue", "blue", "blue"]}
    result = analyse([mark(n, "s", r, "hue", word) for r in said for n, word in enumerate(said[r])])
    assert (result["kappa"][0]["kappa"], result["kappa"][0]["linear"]) == (0.5, None)
    assert result["icc2_1"] is None


@pytest.mark.parametrize(
    ("change", "rubric", "fault"),
    [
        ({"item": "2", "score": "four"}, None, "row 3: the score 'four' is not a number"),
        ({"item": "2", "score": "6"}, "patient", "row 3: the score '6' is not on the scale"),
        ({"score": "3"}, None, "row 3: the score '3' contradicts row 2"),
        ({"kind": "model"}, None, "row 3: the kind 'model' contradicts row 2"),
        ({"seconds": "long"}, None, "row 3: the seconds 'long' is not a number"),
        ({"seconds": "1,234"}, None, "row 3: .* could mean 1234 or 1.2340"),
        ({"item": "2", "score": "4-May"}, None, "row 3: the score '4-May' is not a number"),
        ({"criterion": "folowing"}, "patient", "row 3: the rubric has no criterion"),
    ],
)
def test_a_bad_cell_is_named(change, rubric, fault):
    good = mark(1, "s", "x", "following", 4)
    with pytest.raises(InvalidFileError, match=fault):
        analyse(placed([good, good._replace(**change)]), rubric and built_in_rubric(rubric))


def table(folder, *rows):
    lines = ["item,system,rater,criterion,score,repeat,seconds", *rows]
    (folder / "ratings.csv").write_text("\n".join(lines), encoding="utf-8")
    return read_ratings(folder / "ratings.csv")


def test_tables_of_two_typists_join(tmp_path):
    rows = ["1,s,Dr Lee,a,4,0,60", "1,S,dr.  lee,b,\uff12,0.0,6E+01", "1,s,Ann,a,-99.0,0,"]
    result = analyse(table(tmp_path, *rows))
    counts = result["counts"]
    assert (counts["raters"], counts["responses"], counts["scores"]) == (2, 1, 2)
    assert result["composite"]["s"]["mean"] == 6


@pytest.mark.parametrize("items", [("Case 1", "case  1"), ("007", "7"), ("7", "7.0")])
def test_an_item_in_two_spellings_is_not_taken_for_two(tmp_path, items):
    with pytest.raises(InvalidFileError, match=r"row [23]: the item .* is written .* in row [23]"):
        table(tmp_path, *(f"{item},s,r{n},a,4,," for n, item in enumerate(items)))
    assert len(table(tmp_path, "1.1,s,r,a,4,,", "1.10,s,r,a,4,,")) == 2


@pytest.mark.parametrize("synthetic", [True, False])
def test_a_studys_table_keeps_the_warning_of_synthetic_cases(tmp_path, synthetic):
    rubric = built_in_rubric("consult-note")
    shown = DrawnResponse(
        Origin(item="1", system="s"), BlindedItem(turns=(), criteria=rubric.criteria)
    )
    design = Design(title="", rubric=rubric, seed=0, synthetic=synthetic)
    marks = raters_ratings(create_study(tmp_path / "study", design, [[shown]], raters_from(["a"])))
    write_table(({c: getattr(m, c) for c in COLUMNS} for m in marks), tmp_path / "r.csv", "csv")
    assert (SYNTHETIC in analyse(read_ratings(tmp_path / "r.csv"))["warnings"]) == synthetic


def test_thin_data_gives_reasons_and_never_a_crash(tmp_path):
    random = np.random.default_rng(0)
    for sizes in product((0, 1, 2, 4), (1, 2), (1, 2, 3), (1, 2)):
        for choices in (["3"], ["1", "3"], ["1", "2", "5", ""]):
            result = analyse(marks_of(random.choice(choices, sizes)))
            json.dumps(result, allow_nan=False)
            assert "Left out" in analysis_text(result) or not result["left_out"]
            for name in ("cronbach_alpha", "icc2_1", "icc2_k", "anova", "blocked_anova"):
                assert (result[name] is None) == (name in result["left_out"])
            assert all((result[name] or 0) <= 1 for name in ("icc2_1", "icc2_k"))
    write_analysis(analyse([]), tmp_path / "page.html")
    assert "No person has given a score" in (tmp_path / "page.html").read_text()
