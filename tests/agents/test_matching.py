import asyncio

import numpy as np
import pytest

from mmbench.agents.matching import DEFAULT_RERANKER, EmbeddingMatcher, RerankingMatcher
from mmbench.consultation.roles import Complaints, ConsultationAbortedError
from mmbench.consultation.transcript import Ending
from mmbench.models.backends import identify
from mmbench.models.rerankers import load_reranker
from mmbench.models.settings import ModelSettings
from mmbench.models.types import CallFailedError
from perf import patient


class FixedReranker:
    """Gives each text its listed score, whatever the question."""

    def __init__(self, scores):
        self.scores, self.asked = scores, []

    async def score(self, question, texts):
        self.asked.append(question)
        return [self.scores.get(text, -11.0) for text in texts]


def answers(reranker, question, opening, *facts):
    return asyncio.run(RerankingMatcher(reranker).answers([question], Complaints(opening, facts)))


@pytest.mark.parametrize(
    ("scores", "given"),
    [
        ([], []),
        ([-5], ["0"]),
        ([-9], []),
        ([-5, -4], ["1"]),
        ([-11, -11, -7, -11, -11], []),
        ([-11, -11, -5, -11, -11], ["2"]),
        ([-6, -6, -5, -6, -6], []),
        ([4, 4, 5, 4, 4], ["2"]),
        ([4, 4], ["0"]),
    ],
)
def test_the_best_fact_must_reach_the_floor_and_stand_out_or_be_certain(scores, given):
    facts = {str(at): score for at, score in enumerate(scores)}
    assert answers(FixedReranker(facts), "Does it itch?", "", *facts) == given


@pytest.mark.parametrize(("score", "given"), [(-1, []), (1, ["It burns."])])
def test_a_statement_needs_a_closer_fact_than_a_question(score, given):
    reranker = FixedReranker({"It burns.": score})
    assert answers(reranker, "Does it sting?", "", "It burns.") == ["It burns."]
    assert answers(reranker, "Would you say that it stings?", "", "It burns.") == given


@pytest.mark.parametrize(
    ("question", "asked"),
    [
        ("Have you noticed any cough, chills or nausea?", ["cough?", "chills?", "nausea?"]),
        (
            "Can you tell me, is the red rash hot, and does it weep?",
            ["is it hot?", "does it weep?"],
        ),
        ("2. **Do these marks fade?**", ["Do it fade?"]),
        ("Any cough since the rash began?", ["Any cough?"]),
        ("Is the tongue sore?", ["Is the tongue sore?"]),
        ("Does it feel like sandpaper?", ["Does it feel like sandpaper?"]),
        ("Would you say that it comes and goes?", ["it comes and goes?"]),
        ("Do you have this: dry, split lips?", ["dry, split lips?"]),
        ("When did it begin?", ["When did it begin?", "How long have you had it?"]),
        ("???", []),
    ],
)
def test_each_thing_asked_about_is_scored_apart(question, asked):
    reranker = FixedReranker({})
    answers(reranker, question, "I have a red rash.")
    assert reranker.asked == asked


def test_a_reranker_that_fails_ends_the_consultation_as_not_measured():
    class Failing:
        async def score(self, question, texts):
            raise CallFailedError("overflow")

    with pytest.raises(ConsultationAbortedError, match="the reranker failed: overflow") as raised:
        answers(Failing(), "Does it itch?", "A rash.")
    assert raised.value.ending == Ending.SERVER_FAILED


def test_the_embedding_matcher_gives_two_facts_at_most_and_never_the_opening():
    class AllAlike:
        async def embed(self, texts):
            return np.ones((len(texts), 1), np.float32)

    complaints = Complaints("Opening.", ("A.", "B.", "C."))
    assert asyncio.run(EmbeddingMatcher(AllAlike()).answers(["Why?"], complaints)) == ["A.", "B."]


@pytest.fixture(scope="module")
def reranker():
    settings = ModelSettings(model=DEFAULT_RERANKER)
    loaded = load_reranker(settings, identify(settings))
    yield loaded
    asyncio.run(loaded.aclose())


# Model-written and model-labelled. Each begins with its opening.
RECORD = (
    "A 58-year-old teacher comes in about a dark mole on her neck.",
    "The mole has been there for six years.",
    "The mole bled last month.",
    "The mole has an uneven border.",
    "She began taking valproate in the spring.",
    "She denies headaches.",
)
STORY = (
    "I have a patch on my hand.",
    "It showed up five months ago.",
    "It is as coarse as sandpaper.",
    "It itches in the evening.",
    "I tried a steroid ointment without success.",
    "I am sixty years old.",
)
OTHER_STORY = ("My gums are sore.", "They bleed when I floss.", "One tooth is loose.")
ALL_ITCH = ("I itch.", "It itches at night.", "It itches after a bath.", "It itches in the heat.")


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("facts", "question", "wanted"),
    [
        (RECORD, "Do you have any medical conditions or take any medications?", [4]),
        (RECORD, "Do you have a family history of skin cancer?", []),
        (RECORD, "How old are you?", [0]),
        (RECORD, "How long have you had the mole?", [1]),
        (RECORD, "Is the mole itchy?", []),
        (RECORD, "Has the mole bled, and do you get headaches?", [2, 5]),
        (STORY, "How long have you had it?", [1]),
        (STORY, "When did it start?", [1]),
        (STORY, "Would you say that it feels like sandpaper?", [2]),
        (STORY, "Does it itch?", [3]),
        (STORY, "Have you tried any treatment?", [4]),
        (OTHER_STORY, "How long have you had it?", []),
        (OTHER_STORY, "Would you say that it feels like sandpaper?", []),
        (OTHER_STORY, "Does it itch?", []),
        (OTHER_STORY, "Have you tried any treatment?", []),
        (STORY[:1], "Does it itch?", []),
        (STORY[:2], "Does it itch?", []),
        (STORY[:2], "How long have you had it?", [1]),
        (STORY[:3], "Do you smoke?", []),
    ],
)
def test_the_default_reranker_gives_the_facts_asked_for(reranker, facts, question, wanted):
    assert answers(reranker, question, *facts) == [facts[at] for at in wanted]


@pytest.mark.real_model
def test_a_patient_whose_facts_all_bear_on_the_question_gives_one(reranker):
    assert len(answers(reranker, "Does it itch?", *ALL_ITCH)) == 1


def test_the_labels_cover_both_samples_and_no_case_is_in_both(test_data):
    tuning, held_out = (patient.trials(test_data, held_out=part) for part in (False, True))
    assert len(tuning) == len(held_out) == patient.SAMPLE
    assert not {trial.case for trial in tuning} & {trial.case for trial in held_out}
    for trial in tuning + held_out:
        assert trial.wanted <= set(range(len(trial.complaints.additional) + 1))


@pytest.mark.real_model
def test_real_doctors_questions_of_the_tuning_part_meet_the_target(test_data, reranker):
    asked = patient.trials(test_data, held_out=False)
    given = asyncio.run(patient.given_by(RerankingMatcher(reranker), asked))
    assert patient.summary("Tuning", asked, given)[0].value >= patient.TARGET
