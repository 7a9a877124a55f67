"""`--by`: bins of a numeric column, the gap between groups, and what confounds it."""

import json
from types import SimpleNamespace

import pytest

import mmbench
from mmbench.analysis.bins import bin_names, even_edges, in_order
from mmbench.analysis.groups import group_contrasts
from mmbench.errors import InputError
from mmbench.scoring.measure import ANSWERED, Measure
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.stats.scores import mean
from tests.mock_run import text_of


def test_bins_have_round_edges_and_come_in_order():
    assert even_edges([float(age) for age in range(18, 82)]) == [35, 50, 65]
    assert even_edges([float(age) for age in range(18, 42)]) == [30]
    assert even_edges([0.0] * 90 + [float(n) for n in range(1, 25)]) == [1]
    names = bin_names([100.0, 39.0, 40.0, 5.0, 4.0], [5.0, 40.0, 100.0])
    assert list(names.values()) == ["100 or more", "5 to 39", "40 to 99", "5 to 39", "under 5"]
    assert in_order(names.values()) == ["under 5", "5 to 39", "40 to 99", "100 or more"]
    assert bin_names([0.7], [0.5, 1.0]) == {0.7: "0.5 to under 1"}


def test_the_report_says_which_gaps_are_more_than_chance(clinic):
    """The doctor is right for the young alone. Only `site` and `sex` go with the diagnosis."""
    rows = []
    for n in range(48):
        truth = ("acne", "eczema")[n % 2]
        said = truth if n < 24 else "psoriasis"
        columns = {"age": 16 + n, "room": "ab"[n // 2 % 2], "site": "ab"[n % 2]}
        case = {
            "basic_complaint": f"Say <{said}>.",
            "additional_complaints": "",
            "diagnosis": truth,
        }
        rows.append(case | columns | {"sex": "fm"[n // 2 % 2] * (n % 2), "temperament": "plain"})
    store = clinic.folder / "cases.jsonl"
    store.write_text("\n".join(map(json.dumps, rows)))
    clinic.players = {
        "doctor": lambda b: json.dumps({"diagnoses": [text_of(b).split("Say <")[1].split(">")[0]]}),
        "patient": lambda _: "That is all.",
    }
    assert clinic.run(cases=store, variants=["dialogue"], assessor="none", max_utterances=3)

    def said(by):
        report = mmbench.write_report(clinic.out, by=by)
        [found] = report["arms"][0]["by_metadata"].values()
        return list(found["groups"]), " ".join(str(report).split())

    groups, text = said("age:40")
    assert groups == ["under 40", "40 or more"]
    assert "differs between groups by age by more than chance" in text
    assert "100.0 where age is under 40, 0.0 where age is 40 or more" in text
    assert "different diagnoses" not in text
    assert said("age")[0] == ["under 30", "30 to 44", "45 or more"]
    assert "not shown to differ between groups by room" in said("room")[1]
    assert "The groups hold different diagnoses" in said("site")[1]
    assert "none of the 24 blank cases has eczema" in said("sex")[1]
    for by, message in {"age:60,40": "must be rising", "room:3": "'a' is no number"}.items():
        with pytest.raises(InputError, match=message):
            said(by)


def test_a_small_group_that_is_all_wrong_is_no_proof_of_a_gap():
    """None of 12 against 24 of 120 happens by chance one time in fourteen."""
    right = [False] * 12 + [n % 5 == 0 for n in range(120)]
    about = MeasureInfo("Right", {"share": Label("Share")}, "share")
    ids = list(map(str, range(len(right))))
    main = Measure(ids, [ANSWERED] * len(ids), {"share": mean(right)}, about=about)
    arm = SimpleNamespace(main=main, measures={"filed": main}, headline="filed")
    [contrast] = group_contrasts(arm, ["few"] * 12 + ["many"] * 120, 0.05)
    assert contrast["tests"]["share"]["p"] > 0.05
