"""Reply parsing. Each reply is built around a known answer, or known to hold none."""

import asyncio
import json
from functools import partial

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mmbench.agents.assessor import Assessor
from mmbench.agents.doctor import DoctorTask, ModelDoctor
from mmbench.agents.json_fields import parse_texts, parse_word
from mmbench.agents.patient import strip_marker
from mmbench.agents.prompt_templates import Prompts
from mmbench.benchmarks.mediq.scores import letters_meant
from mmbench.cases.medical_record import MedicalRecord
from mmbench.consultation.roles import Intake
from mmbench.consultation.rubric import built_in_rubric
from mmbench.consultation.transcript import Consultation, Ending
from mmbench.models.json_reply import TRIES, UnusableReplyError
from mmbench.models.reasoning import split_reasoning
from mmbench.models.types import Message, Reply
from mmbench.runs.storage.database import CONSULTATION, RATING, to_json
from tests.properties.seeded import seeded

PROMPTS = Prompts()
MINI_CEX = built_in_rubric("mini-cex")
PROSE = st.text(st.characters(exclude_characters="{", codec="utf-8"), max_size=20)
MOST = 4
NAMES = st.lists(st.text(min_size=1).filter(lambda name: name == name.strip()), max_size=MOST)
# Halves of characters too, which JSON can escape and UTF-8 cannot hold.
ANY_TEXT = st.text(st.characters() | st.sampled_from("\ud83d\ude00"), max_size=4)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=5,
)
SCORES = st.fixed_dictionaries({c.id: st.sampled_from(list(c.scale)) for c in MINI_CEX.criteria})


class Saying:
    """A model that gives these replies in turn, and then the last one again."""

    def __init__(self, *texts):
        self.texts, self.requests = texts, []

    async def __call__(self, messages, schema=None):
        self.requests.append(messages)
        return Reply(self.texts[min(len(self.requests), len(self.texts)) - 1])


def filed(ask, parts=()):
    doctor_task, messages = (
        DoctorTask("doctor_dialogue", MOST, parts=parts),
        [Message("user", "It itches.")],
    )
    return asyncio.run(
        ModelDoctor(ask, PROMPTS, doctor_task).file_conclusion(Intake("It itches.", ()), messages)
    )


def told(ask):
    return asyncio.run(Assessor(ask, PROMPTS).extract(["Rest."]))


def rated(ask):
    return asyncio.run(Assessor(ask, PROMPTS).rate(MINI_CEX, (), "eczema", None))


@st.composite
def dressed(draw, answer):
    """As models write it: spaced in any way, perhaps fenced, with talk around it."""
    text = json.dumps(
        answer, indent=draw(st.sampled_from([None, 2])), ensure_ascii=draw(st.booleans())
    )
    fence = draw(st.sampled_from(["{}", "```json\n{}\n```", "{{curly}} {}", "{0} I repeat: {0}"]))
    return draw(PROSE) + fence.format(text) + draw(PROSE)


@seeded(60)
@given(NAMES, st.data())
def test_diagnoses_are_read_through_any_dressing_in_one_call(names, data):
    reply = data.draw(dressed({"note": "a } brace", "diagnoses": names}))
    for read in (filed, told):
        ask = Saying(reply)
        assert (read(ask).diagnoses, len(ask.requests)) == (tuple(names), 1)


@seeded(60)
@given(NAMES, st.data())
def test_an_answer_that_was_cut_off_is_asked_for_again_and_never_half_read(names, data):
    whole = json.dumps({"diagnoses": names})
    cut = whole[: data.draw(st.integers(0, len(whole) - 1))]
    failures = data.draw(st.integers(1, TRIES))
    ask = Saying(*[cut] * failures, whole)
    found = filed(ask)
    assert (found.diagnoses, bool(found.failure)) == (
        ((), True) if failures == TRIES else (tuple(names), False)
    )
    assert len({messages[-1].text for messages in ask.requests}) == min(failures + 1, TRIES)


@seeded(40)
@given(NAMES, NAMES, PROSE)
def test_two_answers_that_disagree_are_none(one, other, between):
    assume(one != other)
    reply = between.join(json.dumps({"diagnoses": names}) for names in (one, other))
    assert (told(Saying(reply)).failure, filed(Saying(reply)).diagnoses) == ("unusable_reply", ())


@seeded(100)
@given(ANY_JSON | st.lists(ANY_TEXT), ANY_JSON)
def test_whatever_a_model_files_can_be_stored(diagnoses, treatment):
    ask = Saying(json.dumps({"diagnoses": diagnoses, "treatment": treatment}))
    talk = Consultation((), Ending.COMPLETED, conclusion=filed(ask, ("treatment",)))
    assert CONSULTATION.validate_json(to_json(CONSULTATION, talk)) == talk
    assert RATING.validate_json(to_json(RATING, rating := told(ask))) == rating


@seeded(100)
@given(ANY_JSON)
def test_only_a_text_or_a_list_of_texts_gives_names(value):
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) for item in items):
        assert len(parse_texts({"key": value}, "key")) == sum(bool(item.strip()) for item in items)
    else:
        with pytest.raises(UnusableReplyError):
            parse_texts({"key": value}, "key")


@seeded(60)
@given(
    st.sampled_from(["agree", "disagree"]), st.text("ab .", max_size=2), st.text("d !", max_size=2)
)
def test_a_vote_is_the_whole_field(word, before, after):
    vote = partial(
        parse_word, {"vote": before + word.upper() + after}, "vote", ("agree", "disagree")
    )
    if (before + after).strip():
        with pytest.raises(UnusableReplyError):
            vote()
    else:
        assert vote() == word


@seeded(40)
@given(SCORES, st.data())
def test_scores_are_read_in_any_order_as_numbers_or_words(scores, data):
    written = {}
    for criterion in data.draw(st.permutations(MINI_CEX.criteria)):
        score = scores[criterion.id]
        forms = [score, float(score), f" {score}", criterion.scale[score].upper()]
        written[criterion.id] = data.draw(st.sampled_from(forms))
    assert rated(Saying(data.draw(dressed(written)))).scores == scores


@seeded(60)
@given(
    SCORES,
    st.sampled_from([criterion.id for criterion in MINI_CEX.criteria]),
    st.sampled_from(
        ["missing", None, -1, 3, 0.5, 10, "", "1 or 2", [1], {"score": 1}, float("nan")]
    ),
)
def test_one_score_off_the_scale_leaves_the_whole_rating_unscored(scores, spoilt, value):
    written = {key: each for key, each in (scores | {spoilt: value}).items() if each != "missing"}
    rating = rated(Saying(json.dumps(written)))
    assert (rating.failure, rating.scores) == ("unusable_reply", {})
    assert spoilt in rating.detail


BLOCKS = st.sampled_from(
    [
        *(("<think>", "</think>"), ("<Thinking>", "</thinking>"), ("[THINK]", "[/THINK]")),
        *(("<unused94>thought\n", "<unused95>"), ("<|channel>thought\n", "<channel|>")),
        (
            "<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ]
)


@seeded(100)
@given(
    st.lists(
        st.tuples(BLOCKS, st.text("123 \n<>[]|"), st.text("xyz \n<>[]|")), min_size=1, max_size=3
    ),
    st.sampled_from(["whole", "opened by the template", "cut off"]),
)
def test_reasoning_never_reaches_speech_and_no_speech_is_lost(passages, shape):
    pieces = [
        piece for (start, end), thought, said in passages for piece in (start, thought, end, said)
    ]
    pieces = {"whole": pieces, "opened by the template": ["", *pieces[1:]], "cut off": pieces[:-2]}[
        shape
    ]
    speech, reasoning = split_reasoning("".join(pieces))
    assert speech.split() == " ".join(pieces[3::4]).split()
    assert reasoning.split() == " ".join(pieces[1::4]).split()


MARKERS = st.sampled_from(["[END]", "BREAK", "<stop>", "(.*)", "[结束]"])
SPEECH = st.sampled_from(["", "Thanks!", "Will it end? It may break out.", "谢谢", "Bye\n"])


@seeded(100)
@given(MARKERS, SPEECH, SPEECH, st.sampled_from(["{}", "**{}**", "`{}`", "{}.", "_{}_", "{0} {0}"]))
def test_the_end_marker_is_found_and_nothing_else_is_taken(marker, before, after, form):
    assert strip_marker(before + after, marker) == ((before + after).strip(), False)
    gap = " " * before.isascii()  # Chinese has no spaces
    spoken, leaves = strip_marker(f"{before}{gap}{form.format(marker)} {after}", marker)
    assert (spoken.split(), leaves) == (f"{before} {after}".split(), True)


@seeded(100)
@given(st.lists(st.sampled_from(["[END]", "[E", "ND]", "[end]", "*", " ", "."])).map("".join))
def test_no_one_hears_the_end_marker(text):
    spoken, leaves = strip_marker(text, "[END]")
    assert "[END]" not in spoken.upper() and leaves == ("[END]" in text.upper())


OPTIONS = [
    "Gout",
    "E. coli",
    "B. cereus",
    "Vitamin A",
    "AA",
    "Aa",
    "aa",
    "1.5 mg",
    "15 mg",
    "Rest.",
]
CHARTS = st.lists(st.sampled_from(OPTIONS), min_size=2, max_size=5, unique=True).map(
    lambda texts: MedicalRecord(options=dict(zip("ABCDE", texts, strict=False)))
)


@seeded(100)
@given(
    CHARTS,
    st.sampled_from(
        ["{0}. {1}", "{0}) {1}", "({0}) {1}", "{0}: {1}", "{0}", "({0})", "{0}.", "{1}"]
    ),
    st.data(),
)
def test_an_option_is_known_by_its_letter_its_text_or_both(chart, form, data):
    letter, text = data.draw(st.sampled_from(list(chart.options.items())))
    assert letters_meant(form.format(letter, text), chart) == [letter]


@seeded(60)
@given(
    CHARTS, st.sampled_from(["A or B", "A, B", "F", "", "{0} or {1}", "A. {1} or so", "B. {0}!"])
)
def test_a_hedge_or_a_stranger_is_no_option(chart, form):
    assert letters_meant(form.format(*chart.options.values()), chart) == []
