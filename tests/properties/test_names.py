# ruff: noqa: RUF001 (Chinese punctuation is meant)
"""Name matching. Each text is built from its parts, so its right reading is known."""

import json
import unicodedata

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList, load_diagnoses
from mmbench.diagnoses.split_names import names_answer, split_names
from mmbench.errors import InputError
from mmbench.tables.list_cells import parse_list
from tests.properties.seeded import seeded

LIST = load_diagnoses()
KNOWN = st.sampled_from([(text, e.name) for e in LIST.entries for text in (e.name, *e.synonyms)])
LABELS = st.sampled_from(LIST.names)
UNLISTED = ["scabies", "bed bugs", "grover disease", "heat rash", "cellulitis", "melanoma"]
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
TYPINGS = st.sampled_from(
    [
        str.upper,
        str.title,
        lambda text: f" \t{text.replace(' ', '  ')} ",
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("'", "\u2019").replace("-", "\u2011"),
        lambda text: text.translate(FULL_WIDTH),
        lambda text: unicodedata.normalize("NFD", text.replace("e", "é", 1)),
        "**{}**".format,
        "_{}_".format,
        '"{}"'.format,
        "\ufeff{}\r\n".format,
    ]
)
SITES = st.sampled_from(["{}", "probable {}", "{}, mild", "{} (L99.9)", "Diagnosis: {}.", "{}?"])
WORDS = "eczema|acne|zoster|dental|mild|not|or|and|with|none|scabies|rash|maybe|(|)|[|]|,|?|1.|湿疹"
ANY_TEXT = st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3)).map(" ".join)


@seeded(120)
@given(KNOWN, SITES, st.lists(TYPINGS, max_size=2, unique=True))
def test_a_name_gives_its_label_however_it_is_typed(known, form, typings):
    text, label = form.format(known[0]), known[1]
    for typed in typings:
        text = typed(text)
    assert LIST.match(text) == label


@seeded(120)
@given(
    st.lists(KNOWN, min_size=1, max_size=4),
    st.sampled_from(["; ", "\n", "\r", "\r\n", "\n• ", " vs. ", " | "]),
)
def test_a_list_in_one_text_reads_as_its_items(items, separator):
    labels = tuple(dict.fromkeys(label for _, label in items))
    assert LIST.read([text for text, _ in items]) == labels
    assert LIST.read([separator.join(text for text, _ in items)]) == labels


@seeded(120)
@given(
    KNOWN,
    LABELS | st.sampled_from(UNLISTED),
    st.sampled_from(
        [
            *("{} or {}", "either {} or {}", "{}, possibly {}", "{} (or {})", "{} (vs {})"),
            *("{} ({}?)", "{} [{}?]", "{} (?{})", "{} (possibly {})", "{} - maybe {}"),
            "1) {} 2) {}",
        ]
    ),
)
def test_a_hedge_never_scores_as_its_first_name(known, rival, form):
    text, label = known
    assume(rival != label)
    assert LIST.match(form.format(text, rival)) != label


@seeded(100)
@given(
    KNOWN,
    st.sampled_from(["not {}", "no {}", "rule out {}", "{} (ruled out)", "{} is unlikely"]),
    LABELS,
)
def test_a_denied_name_gives_no_label_and_spoils_no_other(known, denial, other):
    denied = denial.format(known[0])
    assert not set(LIST.read([denied])) & set(LIST.names)
    assert LIST.read([f"{denied}; {other}"])[-1] == other


@seeded(120)
@given(st.lists(ANY_TEXT, max_size=3))
def test_any_answers_are_read_one_by_one_and_only_a_label_passes_for_one(texts):
    answers = LIST.read(texts)
    assert answers == tuple(dict.fromkeys(name for text in texts for name in LIST.read([text])))
    assert set(LIST.read(texts[::-1])) == set(answers)
    assert all(name and LIST.label(name) in (name, None) for name in answers)


BACKWARDS = DiagnosisList(LIST.entries[::-1])


@seeded(100)
@given(st.lists(KNOWN, min_size=1, max_size=3), st.sampled_from([" ", ", ", " with ", " ("]))
def test_the_order_of_the_list_decides_nothing(items, separator):
    text = separator.join(text for text, _ in items)
    assert set(BACKWARDS.read([text])) == set(LIST.read([text]))
    assert BACKWARDS.mentions(text) == LIST.mentions(text)


@seeded(100)
@given(st.lists(LABELS, max_size=4))
def test_prose_mentions_just_the_labels_put_into_it(labels):
    prose = " ".join(f"My aunt once had {label} too." for label in labels)
    assert LIST.mentions(prose) == tuple(dict.fromkeys(labels))


@seeded(100)
@given(st.text(st.characters(categories=["L", "Nd"]) | st.sampled_from(" -,'/()"), min_size=1))
def test_a_users_own_label_is_read_as_itself_or_refused(name):
    try:
        own = DiagnosisList([Diagnosis(name)])
    except InputError as error:
        assert "the name is empty" in str(error)
    else:
        assert own.read([name]) == own.read(own.names) == own.names


ENGLISH = st.sampled_from(
    [
        *("Gout", "Type 2 diabetes", "Diabetes mellitus, type 2", "C. difficile colitis"),
        *("CKD stage 3", "Trisomy 21", "COPD (smoker; 2 packs)", "Vitamin B12 deficiency"),
        *("Hand, foot, and mouth disease", "Ménière's disease", "Hepatitis A", "COVID-19"),
    ]
)
CHINESE = st.sampled_from(
    ["肺炎", "2型糖尿病", "高血压（2级，高危）", "胫骨、腓骨骨折", "有机磷中毒"]
)


@seeded(120)
@given(
    st.lists(ENGLISH, min_size=1, max_size=11, unique=True)
    | st.lists(CHINESE, min_size=1, unique=True),
    st.sampled_from(["{name}", "{n}. {name}", "({n}) {name}", "{n}) **{name}**", "- {name}"]),
    st.sampled_from(["\n", "\r\n", "\n\n", "; ", "；"]),
)
def test_a_list_splits_into_the_names_that_it_was_written_from(names, item, separator):
    text = separator.join(item.format(n=n, name=name) for n, name in enumerate(names, 1))
    assert split_names(text) == tuple(names)


@seeded(100)
@given(
    st.lists(ENGLISH | CHINESE | st.sampled_from([*"（）()、，:和\n", "1."]) | st.text(max_size=2))
)
def test_any_text_splits_into_distinct_names_that_it_names(pieces):
    text = "".join(pieces)
    names = split_names(text)
    assert len(set(names)) == len(names)
    assert all(any(map(str.isalpha, name)) and name == " ".join(name.split()) for name in names)


@seeded(100)
@given(ENGLISH | CHINESE, TYPINGS)
def test_a_text_names_the_answer_only_where_it_was_put(diagnosis, typed):
    assert names_answer(f"Findings suggest {typed(diagnosis)}, as feared.", ["Lupus", diagnosis])
    assert not names_answer(typed("Findings suggest nothing, as hoped."), ["Lupus", diagnosis])


# As a cell's text is kept: composed, and without space at its ends.
ITEMS = st.lists(
    st.text(st.characters(exclude_categories=["C"]) | st.sampled_from("'\"\\,[] \n"))
    .map(lambda text: unicodedata.normalize("NFC", text).strip())
    .filter(bool),
    max_size=4,
)


@pytest.mark.parametrize(
    "printed",
    [list, json.dumps, repr, lambda items: repr(np.array(items, dtype=object)), np.array2string],
    ids=["real", "json", "python", "numpy's repr", "numpy's str"],
)
@seeded(60)
@given(ITEMS)
def test_a_printed_list_gives_its_items_back(printed, items):
    assert parse_list(printed(np.array(items) if printed is np.array2string else items)) == items


@seeded(60)
@given(ITEMS.filter(bool), st.sampled_from([json.dumps, repr]), st.data())
def test_a_list_that_was_cut_off_is_refused(items, printed, data):
    text = printed(items)
    with pytest.raises(InputError, match="cut off"):
        parse_list(text[: data.draw(st.integers(2, len(text) - 1))])
