import asyncio

from mmbench.consultation.dialogue import consult
from mmbench.consultation.roles import Participant, Utterance
from mmbench.consultation.transcript import Ending, Turn


def test_the_addressee_speaks_next_and_hears_only_what_was_meant_for_them():
    heard = {}

    def seat(name, addressee, *lines):
        waiting = iter(lines)

        async def speak(turns):
            heard[name] = [(turn.text, turn.rationale) for turn in turns]
            return next(waiting)

        return Participant(speak, addressee, Ending.PATIENT_FAILED)

    seats = {
        "doctor": seat("doctor", "patient", Utterance("test", "why", leaves=True), Utterance("ok")),
        "patient": seat(
            "patient", "doctor", Utterance("test?", addressee="lab"), Utterance("", leaves=True)
        ),
        "lab": seat("lab", "doctor", Utterance("normal")),
    }
    talk = asyncio.run(consult(seats, Turn("patient", "doctor", "hi"), 28, may_end={"patient"}))
    assert [turn.text for turn in talk.turns] == ["hi", "test", "test?", "normal", "ok"]
    assert talk.ending is Ending.COMPLETED
    assert heard == {
        "doctor": [("hi", ""), ("test", "why"), ("normal", "")],
        "patient": [("hi", ""), ("test", ""), ("test?", ""), ("ok", "")],
        "lab": [("test?", "")],
    }
