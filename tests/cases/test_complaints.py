import json

import numpy as np
import pytest

from mmbench.cases.complaints import sentences, split_complaints
from mmbench.errors import InputError

FACTS = ["It is 2.5 cm wide.", "It's worse with drinks, e.g. Cola.", 'I call it "the spot".']


@pytest.mark.parametrize(
    "value",
    [
        FACTS,
        " ".join(FACTS),
        "\r\n".join(FACTS),
        *["\n".join(f"{mark} {fact}" for fact in FACTS) for mark in "-*\u2022"],
        *[" ".join(f"{mark} {fact}" for fact in FACTS) for mark in "-\u2022"],
        *[gap.join(f"{n}. {fact}" for n, fact in enumerate(FACTS, 1)) for gap in "\n "],
        "\n\n".join(f"({n}) {fact}" for n, fact in enumerate(FACTS, 1)),
        [f"- {fact}" for fact in FACTS] + [None, ""],
        repr(FACTS),
        repr(tuple(FACTS)),
        json.dumps(FACTS, indent=1),
        str(np.array(FACTS)),
        repr(np.array(FACTS)),
        repr(np.array(FACTS, dtype=object)),
        repr(list(np.array(FACTS))),
    ],
)
def test_every_form_gives_the_same_complaints(value):
    assert split_complaints(value) == tuple(FACTS)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("- It hurts. A lot.\n- It is red\n  and hot", ("It hurts. A lot.", "It is red and hot")),
        ("-5 degrees sets it off.\n2.5 cm", ("-5 degrees sets it off.", "2.5 cm")),
        ("[Left arm] It itches.", ("[Left arm] It itches.",)),
        ("None", ("None",)),
        ("[]", ()),
        (None, ()),
    ],
)
def test_no_fact_is_cut_or_lost(value, expected):
    assert split_complaints(value) == expected


@pytest.mark.parametrize("value", ["['a', 'b", "['a' ... 'z']", "['it's red']", [{"a": 1}], {}])
def test_a_broken_list_is_refused(value):
    with pytest.raises(InputError, match="list"):
        split_complaints(value)


@pytest.mark.parametrize(
    "expected",
    [
        ["Does it itch?", "Really?!", "Tell Dr. Lee.", 'Say "no."', "Thanks"],
        ["It is 2 cm. wide, red, etc. and sore.", "It is 3 cm.", "I am 46.", "It is S. aureus."],
        ["1. Rest.", "Well... maybe.", "I take vitamin D.", "I have MS.", "it hurts."],
        ["\u75db\u5417\uff1f", "\u5f88\u75db\u3002", "\u597d\uff01"],
    ],
)
def test_sentences_keep_their_end_marks(expected):
    assert sentences((" " if expected[0].isascii() else "").join(expected)) == expected
    assert sentences("\n".join(expected)) == expected
