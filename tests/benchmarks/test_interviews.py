"""DynamiCare and MediQ, in which the doctor ends the talk."""

import pytest

import mmbench
from mmbench.errors import InputError
from tests.mock_record_run import RECORDS, filing, is_belly, own_turns, wants_json
from tests.mock_run import text_of

MISSES = ["Gout", "Migraine", "Asthma", "Psoriasis", "qzx wvk"]


def interviewer(belly, chest):
    """It asks one question about the belly, and three about the chest."""

    def doctor(body):
        if wants_json(body):
            return filing(body, *(belly if is_belly(body) else chest))
        return "[END]" if own_turns(body) == (1 if is_belly(body) else 3) else "And then?"

    return doctor


def test_dynamicare_gives_the_scores_worked_out_beforehand(ward):
    # The belly's one code is hit at once. Of the chest's two, one is hit in sixth place.
    ward.players["doctor"] = interviewer(["Acute appendicitis"], [*MISSES, "Pneumonia"])
    [arm] = ward.run("dynamicare")
    scores = [arm["filed"][key] for key in ("hit@5", "rec@5", "hit@10", "rec@10")]
    assert scores == [0.5, 0.5, 1, 0.75]
    assert arm["filed"]["unlinked"] == 1
    assert arm["ave_q"]["mean"] == 2
    assert arm["replies"]["truthfulness"] == 1
    told = " ".join(map(text_of, ward.sent("patient")))
    assert "10 mm" in told
    assert "[END]" not in told
    assert "SECRET" not in told + " ".join(map(text_of, ward.sent("doctor")))


def test_a_diagnosis_is_forced_after_ten_questions(ward):
    ward.players["doctor"] = lambda body: filing(body, "Gout") if wants_json(body) else "Why?"
    ward.players["patient"] = lambda _: "Goodbye. [END]"  # it is not the patient's to end
    [arm] = ward.run("dynamicare", assessor="none")
    assert (arm["ave_q"]["mean"], arm["endings"]) == (10, {"cap": 2})
    assert arm["filed"]["answered"] == 2


def test_mediq_lies_between_its_bounds(ward):
    def doctor(body):
        if not wants_json(body):
            return interviewer((), ())(body)
        if "VIGNETTE" in text_of(body):
            return filing(body, "A" if is_belly(body) else "Antibiotics")
        return filing(body, "A. Surgery" if "Monday" in text_of(body) else "C. Rest")

    ward.players["doctor"] = doctor
    arms = ward.run("mediq", variants=["all"])
    assert [arm["filed"]["accuracy"] for arm in arms] == [0, 0.5, 1]
    assert arms[1]["ave_q"]["mean"] == 2
    assert not ward.sent("judge")
    assert "Surgery" not in " ".join(map(text_of, ward.sent("patient")))
    compared = mmbench.compare(ward.clinic.out)["comparisons"]
    assert [each["cases"] for each in compared] == [2, 2, 2]


@pytest.mark.parametrize("benchmark", ["ai-hospital", "dynamicare", "mediq"])
def test_each_runs_at_once_on_the_starter_records(ward, benchmark):
    ward.players["doctor"] = lambda body: filing(body, "Gout") if wants_json(body) else "Goodbye."
    settings = ward.settings(benchmark, max_utterances=3, assessor="none", temperament="all")
    del settings["cases"]
    assert mmbench.run(**settings).ok
    summary = mmbench.write_report(ward.clinic.out)
    assert summary["synthetic"]
    assert summary["arms"][0]["filed"]["answered"] == 6 * 4
    assert len(summary["arms"][0]["by_temperament"]) == 4


def test_a_question_about_the_next_step_has_no_diagnosis_to_rank(ward):
    asked = {"question": "What is the next diagnostic step?", "examinations": []}
    ward.write([RECORDS[0] | asked])
    with pytest.raises(InputError, match="other than a diagnosis"):
        ward.run("dynamicare")
