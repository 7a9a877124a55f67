import asyncio

import pytest

from mmbench import Intake, Turn
from mmbench.agents.findings import History, terms
from mmbench.agents.reference_doctor import MAX_QUESTIONS, ReferenceDoctor, as_question
from mmbench.cases.cues import Cue

OPENING = "I have a rash."
SHARED = "It began last week."
SIGNS = {
    "eczema": "The itch keeps me awake.",
    "hives": "The bumps fade within hours.",
    "psoriasis": "The patches have silvery scales.",
}
HISTORIES = [History(OPENING, (SHARED, sign), name) for name, sign in SIGNS.items()] * 20


@pytest.fixture(scope="module")
def doctor():
    return ReferenceDoctor(HISTORIES, seed=0)


def talk(doctor, answer, opening=OPENING, **intake):
    """What the doctor says until it stops asking, and what it then files."""
    intake = Intake(opening, tuple(SIGNS), **intake)
    turns, said = [Turn("patient", "doctor", opening)], []
    while not said or said[-1].endswith("?"):
        said.append(asyncio.run(doctor.reply(intake, turns)).text)
        turns += [Turn("doctor", "patient", said[-1]), Turn("patient", "doctor", answer(said[-1]))]
    return said, asyncio.run(doctor.conclude(intake, turns)).diagnoses


@pytest.mark.parametrize("truth", SIGNS)
@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("{sign}", "I don't know."),
        ("Yes.", "No."),
        ("Yes, and it won't go away.", "No, yes, well, no."),
        ("Oh, doctor. It does.", "It does not."),
        ("That's right.", "Definitely not."),
        ("Oh yes, doctor, all the time! Is that bad?", "No, I wouldn't say that {asked}."),
    ],
)
def test_it_finds_the_diagnosis_however_the_patient_answers(doctor, truth, yes, no):
    def answer(question):
        asked = question.removeprefix("Would you say that ").rstrip("?")
        return (yes if question == as_question(SIGNS[truth]) else no).format(
            sign=SIGNS[truth], asked=asked
        )

    said, filed = talk(doctor, answer)
    assert said[-1].startswith(f"You most likely have {truth}.")
    assert filed[0] == truth and set(filed) == set(SIGNS)


def test_it_asks_only_what_separates_the_diagnoses_and_nothing_twice(doctor):
    *questions, _ = talk(doctor, lambda _: "I don't know.")[0]
    assert sorted(questions) == sorted(map(as_question, SIGNS.values()))


def test_it_files_what_it_told_whatever_the_patient_adds(doctor):
    said, filed = talk(doctor, lambda _: SIGNS["hives"], SIGNS["eczema"], max_replies=1)
    assert "eczema" in said[0] and filed[0] == "eczema"


@pytest.mark.parametrize("replies", [1, 2, 3])
def test_it_keeps_its_last_reply_for_the_diagnosis(doctor, replies):
    assert len(talk(doctor, lambda _: "Hm.", max_replies=replies)[0]) == replies


def test_it_gives_up_asking_in_the_end():
    many = [History(OPENING, (f"Sign{letter} hurts{letter}.",), letter) for letter in "abcfhijklmn"]
    assert len(talk(ReferenceDoctor(many * 5, 0), lambda _: "No.")[0]) == MAX_QUESTIONS + 1


@pytest.mark.parametrize("name", SIGNS)
def test_cues_decide_where_the_history_does_not(doctor, name):
    other = next(each for each in SIGNS if each != name)
    for cues in [(Cue(name), Cue(other)), (Cue(name, 0.6), Cue(other, 0.3)), (Cue(name, 1.0),)]:
        assert talk(doctor, lambda _: "Hm.", cues=cues, max_replies=1)[1][0] == name


def test_the_history_can_overrule_the_cues(doctor):
    cues = (Cue("eczema"), Cue("acne"))
    assert talk(doctor, lambda _: SIGNS["hives"], cues=cues)[1][0] == "hives"


def test_two_diagnoses_and_cases_with_only_an_opening_are_enough():
    doctor = ReferenceDoctor([History(sign, (), name) for name, sign in SIGNS.items()][:2], 0)
    for name in ("eczema", "hives"):
        said, filed = talk(doctor, lambda _: "Hm.", SIGNS[name])
        assert len(said) == 1 and filed[0] == name


def test_a_denied_word_is_another_term():
    assert terms("It itches, but it doesn't hurt.") == ["itch", "not hurt"]
    assert terms("No, it is itching") == terms("It\u2019s itchy.") == ["itch"]


def test_statements_become_questions():
    assert as_question("I am tired, and my skin hurts me.") == (
        "Would you say that you are tired, and your skin hurts you?"
    )
    assert as_question("UV light makes it worse.") == "Would you say that UV light makes it worse?"
    assert as_question("Itchy scalp") == "Do you have this: itchy scalp?"
