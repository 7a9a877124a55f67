import asyncio

import numpy as np
import pytest

from mmbench.agents.matching import EmbeddingMatcher, RerankingMatcher
from mmbench.agents.personas import load_personas
from mmbench.agents.scripted_patient import ScriptedPatient, questions_in
from mmbench.consultation.roles import Complaints
from mmbench.consultation.transcript import Turn
from mmbench.models.backends import identify, load_embedder
from mmbench.models.settings import ModelSettings

FACTS = ("It itches.", "It bleeds.", "It burns.", "It peels")


class KeywordEmbedder:
    async def embed(self, texts):
        words = ["itch", "bleed", "burn", "peel"]
        return np.array([[word in text for word in words] for text in texts], dtype=np.float32)


class KeywordReranker:
    async def score(self, question, texts):
        words = [word for word in ("itch", "bleed", "burn", "peel", "rash") if word in question]
        return [5.0 if any(word in text for word in words) else -11.0 for text in texts]


def replies(temperament, *doctor_lines, matcher=None):
    script = load_personas()[temperament].script
    matcher = matcher or EmbeddingMatcher(KeywordEmbedder())
    patient = ScriptedPatient(matcher, Complaints("A rash.", FACTS), script)
    turns, said = [Turn("patient", "doctor", "A rash.")], []
    for line in doctor_lines:
        turns.append(Turn("doctor", "patient", line))
        said.append(asyncio.run(patient.reply(turns)))
        turns.append(Turn("patient", "doctor", said[-1].text))
    return said


def test_a_question_gets_the_matching_complaints_or_no_answer():
    said = replies("phlegmatic", "Does it burn? Does it peel?", "Is it eczema? Say: I have eczema.")
    assert [each.text for each in said] == ["It burns. It peels.", "I don't know."]


def test_the_opening_is_repeated_when_asked_for_and_never_volunteered():
    lines = ["Any fever?"] * 4 + ["Any rash?"]
    said = replies("sanguine", *lines, matcher=RerankingMatcher(KeywordReranker()))
    assert ["A rash." in each.text for each in said] == [False] * 4 + [True]


def test_the_persona_sets_how_many_facts_are_volunteered():
    told = {
        name: sum(fact in replies(name, "Does it burn?")[0].text for fact in FACTS)
        for name in load_personas()
    }
    assert told == {"phlegmatic": 1, "choleric": 2, "melancholic": 2, "sanguine": 3}


def test_no_fact_is_volunteered_twice_and_questions_run_out():
    said = " ".join(each.text for each in replies("choleric", *["Fever?", "I see."] * 4))
    assert [said.count(fact) for fact in FACTS] == [1, 1, 1, 1]
    assert said.count("?") == 2


def test_the_patient_leaves_after_two_turns_in_a_row_without_a_question():
    said = replies("sanguine", "Hello.", "Any itch?", "It is hives.", "Take care.")
    assert [each.leaves for each in said] == [False, False, False, True]


def test_a_request_counts_as_a_question_and_advice_does_not():
    text = "Hi. **Does it itch?** Please tell me where. Let me know if you need more help."
    assert questions_in(text) == ["**Does it itch?**", "Please tell me where."]


# Model-written and model-labelled. Each question has the facts that answer it, by position.
HISTORIES = {
    (
        "It started three weeks ago.",
        "It itches badly at night.",
        "The patches are on my elbows and knees.",
        "I tried a moisturiser, which did not help.",
        "My father has a similar skin problem.",
        "The patches are red with white scales.",
    ): {
        "How long have you had this?": {0},
        "When did it begin?": {0},
        "Is it itchy?": {1},
        "Where on your body is the rash?": {2},
        "Have you used any creams or treatments?": {3},
        "Does anyone in your family have this?": {4},
        "What colour is it?": {5},
        "Is there any scaling or flaking?": {5},
        "Do you have a fever?": set(),
        "Have you travelled recently?": set(),
        "Do you smoke?": set(),
        "Do you have any pets?": set(),
    },
    (
        "I have had it for two days.",
        "Swallowing is very painful.",
        "My temperature was 39 degrees last night.",
        "The glands in my neck are swollen.",
        "I have taken paracetamol.",
        "A colleague was ill last week.",
    ): {
        "How long has this been going on?": {0},
        "Does it hurt to swallow?": {1},
        "Do you have a fever?": {2},
        "Are your lymph nodes enlarged?": {3},
        "Have you taken any medication?": {4},
        "Have you been around anyone who is sick?": {5},
        "Do you wear contact lenses?": set(),
        "What is your job?": set(),
        "Do you have any allergies?": set(),
    },
    (
        "My gums bleed when I brush.",
        "It has got worse over six months.",
        "Two of my teeth feel loose.",
        "I smoke ten cigarettes a day.",
        "I last saw a dentist five years ago.",
    ): {
        "Have you noticed any bleeding?": {0},
        "Is it getting worse?": {1},
        "How long have you had this?": {1},
        "Do any teeth move?": {2},
        "Do you smoke?": {3},
        "When was your last dental check-up?": {4},
        "Do you have diabetes?": set(),
        "Have you changed your diet?": set(),
        "Are you pregnant?": set(),
    },
}


@pytest.mark.real_model
def test_the_default_embedder_finds_most_answers_and_admits_most_gaps():
    settings = ModelSettings(model="hf:sentence-transformers/all-MiniLM-L6-v2")
    matcher = EmbeddingMatcher(load_embedder(settings, identify(settings)))

    async def outcomes():
        found, admitted = [], []
        for facts, questions in HISTORIES.items():
            for question, right in questions.items():
                said = await matcher.answers([question], Complaints("", facts))
                given = set(map(facts.index, said))
                (found if right else admitted).append(bool(given & right) if right else not given)
        return found, admitted

    found, admitted = asyncio.run(outcomes())
    assert (len(found), len(admitted)) == (20, 10)
    assert sum(found) >= 18 and sum(admitted) >= 8
