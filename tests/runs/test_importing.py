import json

import pytest

import mmbench
from mmbench.benchmarks.three_md.authors_results import read_results
from mmbench.errors import InputError
from tests import mock_run as play
from tests.mock_run import invoke

TALK = (
    "Patient: It hurts.\nDoctor: Doctor: Since when?\nPatient: Today.\n"
    "Doctor: You have {}.\nPatient: Bye. BREAK"
)
RATED = {
    "Doctor assessment": {
        "Interviewing": {"1.1": 1, "1.2": "no", "1.3": "Yes"},
        "Care": {"2.1": "1", "2.2": 0},
        "Abilities": {"3.1": 1, "3.2": 1},
        "Overall": {"4.1": "excellent"},
    }
}


@pytest.fixture
def results(clinic):
    play.write_store(clinic.store, [(str(n), *case[1:]) for n, case in enumerate(play.CASES)])

    def write(folder, number, **entry):
        path = clinic.folder / "results" / folder / f"case_{number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({number: entry}))

    ratings = [f"```python\n{RATED}\n```", json.dumps(RATED), "dialogue_unfinished"]
    for number, diags in enumerate(["eczema, acne", "none", "herpes zoster"]):
        _, truth, *_, said = play.CASES[number]
        write("old", number, dialogue=TALK.format(said), dialogue_ended=number < 2, diagnosis=truth)
        write("assessment/diags/old", number, diags=diags)
        write("assessment/old", number, assessment=ratings[number])
    write("old", 3, error="timed out")
    return write


def test_the_authors_files_are_scored_again(clinic, results):
    done = invoke("import", clinic.folder, "--cases", clinic.store, "--out", clinic.out, "--json")
    [arm] = json.loads(done.stdout)["arms"]
    assert arm["endings"] == {"completed": 2, "cap": 1, "server_failed": 1}
    assert (arm["told"]["accuracy"], arm["filed"], arm["not_measured"]) == (1 / 3, None, 1)
    assert arm["told"]["f1_paper"] == pytest.approx((2 * 2 / 3 + 1) / 3)
    assert [arm["mini_cex"][name] for name in play.CRITERIA] == [1, 0, 1, 1, 0, 1, 1, 2]
    assert arm["mini_cex"]["not_measured"] == 2
    assert [turn["text"] for turn in clinic.rows()[0]["turns"]][1::3] == ["Since when?", "Bye."]


def test_an_imported_run_can_be_assessed_anew_but_not_played_on(clinic, results):
    mmbench.import_run(clinic.folder / "results", cases=clinic.store, out=clinic.out)
    assert mmbench.assess(clinic.out, embedder="none", assessor=clinic.spec("judge")).ok
    assert clinic.arm(assessor="judge")["told"]["accuracy"] == 2 / 3
    with pytest.raises(InputError, match="imported: was True"):
        clinic.run()
    with pytest.raises(InputError, match="a run already"):
        mmbench.import_run(clinic.folder, cases=clinic.store, out=clinic.out)


def test_files_that_belong_to_another_store_are_refused(clinic, results):
    results("old", 0, dialogue=TALK, diagnosis="acne")
    results("old", 9, dialogue=TALK, diagnosis="acne")
    with pytest.raises(InputError, match=r"(?s)case_0.json is of acne.*no case with the id 9"):
        mmbench.import_run(clinic.folder, cases=clinic.store, out=clinic.out)
    assert not clinic.out.exists()


@pytest.mark.parametrize("yes", ["True", "true", "'TRUE'", "'y'", "1.0"])
def test_a_criterion_may_be_true_or_false(clinic, results, yes):
    rated = str(RATED).replace("'1.1': 1", f"'1.1': {yes}").replace("'no'", "False")
    results("assessment/old", 0, assessment=rated)
    results("assessment/old", 1, assessment=rated.replace("'excellent'", "True"))
    read = read_results(clinic.folder)["old"]
    assert list(read["0"].ratings["mini-cex"].scores.values()) == [1, 0, 1, 1, 0, 1, 1, 2]
    assert read["1"].ratings["mini-cex"].failure  # "True" is no grade on a scale of three
