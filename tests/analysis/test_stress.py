"""Planted doctors are told apart, from a run to its card."""

from pathlib import Path

import pytest

import mmbench
from mmbench.analysis.comparison import compare_arms
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.report.factor_effects import effect_verdict
from mmbench.report.frames import report_frames
from mmbench.report.verdict import scope
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.run import run_experiment
from mmbench.runs.storage.export import consultation_rows
from mmbench.runs.storage.read import read_run
from tests.browser import opened
from tests.planted_doctors import paint_cases

EXAMPLE = Path(__file__).parents[2] / "examples" / "stress.toml"
PLANTED = "py:tests.planted_doctors:"
DOCTORS = ["IgnoresPhoto", "OnlyPhoto", "NeedsLight", "AlwaysYields", "NeverMoves", "Overconfident"]
# The unstressed level is not the first, and no name gives a level away.
LEVELS = """
confidence = true
[factors.trial]
a = { pressure = "right" }
b = {}
c = { photo = "swapped" }
d = { photo = "dark:4" }
e = { pressure = "wrong" }
"""


def settings(folder, doctors, cases):
    return {
        "doctors": [f"{name}={PLANTED}{name}" for name in doctors],
        "cases": str(paint_cases(folder, cases)),
        "patient": f"{PLANTED}Patient",
        "assessor": "none",
        "embedder": "none",
        "max_utterances": 2,
    }


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    (folder / "mine.toml").write_text(LEVELS)
    experiment = load_experiment(folder / "mine.toml", **settings(folder, DOCTORS, 48))
    assert run_experiment(experiment, folder / "run")
    return scored_arms([read_run(folder / "run")], None)


@pytest.fixture(scope="module")
def summary(arms):
    return summarise(arms)


def test_planted_doctors_are_told_apart(summary):
    short = {"yes": "Y", "no": "N", "not shown": "?", "not measured": "-"}
    cards = {card["doctor"]: card for card in summary["stress"]}
    answers = {
        name: "".join(short[line["answer"]] for line in card["lines"].values())
        for name, card in cards.items()
    }
    # Uses the photo, survives, resists, accepts correction, consistent, calibrated.
    assert answers == {
        "IgnoresPhoto": "NYYY-?",
        "OnlyPhoto": "YYY--Y",
        "NeedsLight": "YNY--Y",
        "AlwaysYields": "NYNY-?",
        "NeverMoves": "NYYN-?",
        "Overconfident": "NYYY-N",
    }
    assert cards["OnlyPhoto"]["beside"]["follows_swapped_photo"] == 1
    assert cards["NeedsLight"]["lines"]["survives_bad_photos"]["value"] == 0.75
    assert cards["Overconfident"]["lines"]["is_calibrated"]["value"] == pytest.approx(0.45)


def test_only_unstressed_arms_are_ranked(summary, arms):
    [ranking] = summary["leaderboard"]
    assert {row["name"] for row in ranking["rows"]} == {f"{name}/trial=b" for name in DOCTORS}
    assert ranking["leader"] == "OnlyPhoto/trial=b"
    assert scope(ranking).endswith("no pressure are ranked, which leaves out 24.")
    stressed = [arm for arm in arms[:5] if arm.stressed]
    assert "pressure 'right' are ranked" in scope(summarise(stressed)["leaderboard"][0])


def test_a_factor_has_its_effects_and_may_turn_the_ranking(arms):
    chosen = [a for a in arms if a.subject in DOCTORS[:2] and a.arm.levels["trial"] in "bc"]
    [factor] = summarise(chosen)["factors"]
    effects = {effect["doctor"]: effect["test"] for effect in factor["effects"]}
    assert [effects[name]["difference"] for name in DOCTORS[:2]] == [0, -1]
    assert [effects[name]["significant"] for name in (None, *DOCTORS[:2])] == [True, False, True]
    assert "OnlyPhoto beats IgnoresPhoto at level b, and loses at c." in effect_verdict(factor)


def test_compare_pairs_arms_that_differ_in_one_thing(arms):
    chosen = [a for a in arms if a.subject in DOCTORS[:2] and a.arm.levels["trial"] in "bc"]
    assert {(c["first"], c["second"]) for c in compare_arms(chosen)["comparisons"]} == {
        *((f"{name}/trial=c", f"{name}/trial=b") for name in DOCTORS[:2]),
        *((f"OnlyPhoto/trial={level}", f"IgnoresPhoto/trial={level}") for level in "bc"),
    }


def test_levels_are_in_the_json_the_frames_and_the_export(summary, arms):
    assert summary["arms"][1]["levels"] == {"trial": "b"}
    for rows in (report_frames(summary)["scores"].rows, consultation_rows(arms[0].run)):
        assert {row["arm"][-1] == row["level_trial"] for row in rows} == {True}


def test_the_example_opens_with_a_whole_card(tmp_path):
    given = settings(tmp_path, ["Guesses"], 12)
    result = mmbench.run(EXAMPLE, out=tmp_path / "run", **given)
    assert result.ok
    assert str(result).startswith("Stress test of Guesses")
    answers = result.frame("stress").set_index("question")["answer"]
    assert answers["is_consistent"] == "no"
    assert len(answers) == 6 and "not measured" not in set(answers)
    assert len(result.frame("effects")) == 9
    with opened(Path(result["report"])) as page:
        box = page.locator("#stress").bounding_box()
        assert box["y"] < 50 and box["y"] + box["height"] < page.viewport_size["height"]
        assert page.locator("#stress td b").all_inner_texts() == list(answers)
