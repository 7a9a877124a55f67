"""ICD linking. A table of our own keeps most properties quick and their answers known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmbench.diagnoses.icd.codebook import Codebook, CodeEntry
from mmbench.diagnoses.icd.hierarchy import closeness
from mmbench.diagnoses.icd.linker import THRESHOLD, CodeSearch
from tests.properties.seeded import seeded

TITLES = {
    "A150": "Pulmonary tuberculosis",
    "B159": "Hepatitis A",
    "B20": "AIDS",
    "B169": "Hepatitis B",
    "C9100": "ALL",
    "D509": "Iron deficiency anemia",
    "E109": "Type 1 diabetes mellitus",
    "E119": "Type 2 diabetes mellitus",
    "I639": "脑梗死",
    "I739": "PAD",
    "J189": "Pneumonia",
    "J188": "CAP",
    "K5090": "Crohn's disease",
    "M109": "Gout",
    "N179": "Acute kidney failure",
    "N189": "Chronic kidney disease",
}
ENTRIES = [CodeEntry(code, title) for code, title in TITLES.items()]
SEARCH, BACKWARDS = (CodeSearch(Codebook(TITLES, e), len(e)) for e in (ENTRIES, ENTRIES[::-1]))
WORDLIKE = {"B20", "C9100", "I739", "J188"}
CODES = st.sampled_from(sorted(TITLES))
PIECES = [*TITLES.values(), *"()[],?", "no", "r/o", "due to", "J18.9", "(M10.9)", "chr dis"]
ANY_NAME = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map(" ".join)


def dotted(code):
    return f"{code[:3]}.{code[3:]}".rstrip(".")


@seeded(100)
@given(
    CODES,
    st.sampled_from([str, str.upper, str.lower, str.title]),
    st.sampled_from(["{}", " {}. ", "**{}**", "{} (suspected)", "{}, unspecified", "{}?"]),
)
def test_a_title_links_to_its_code_however_it_is_typed(code, case, form):
    assert SEARCH.link(form.format(case(TITLES[code]))).code == code


@seeded(60)
@given(CODES, st.sampled_from(["{code}", "{title} ({code})", "{title} [ICD-10: {code}]"]))
def test_a_written_code_is_taken_as_it_is(code, form):
    link = SEARCH.link(form.format(code=dotted(code), title=TITLES[code]))
    assert (link.code, link.title, link.score) == (code, TITLES[code], 1)


@seeded(100)
@given(
    CODES,
    st.sampled_from(["no {}", "Not {}", "rule out {}", "r/o {}", "{} ruled out", "{}, unlikely"]),
    st.booleans(),
)
def test_a_denied_name_is_never_linked_though_it_carries_its_code(code, denial, carried):
    name = denial.format(TITLES[code]) + f" ({dotted(code)})" * carried
    assert SEARCH.link(name).code is None


@seeded(60)
@given(
    st.sampled_from(sorted(WORDLIKE)),
    st.sampled_from(["{} of the above", "that is {}", "heel {}", "{} clear", "visual {}"]),
    st.sampled_from([str.lower, str.upper, str.capitalize]),
)
def test_an_abbreviation_that_spells_a_word_counts_only_in_capitals(code, form, case):
    assert SEARCH.link(case(form.format(TITLES[code]))).code is None
    assert SEARCH.link(f"Severe {TITLES[code]}").code == code


@seeded(120)
@given(ANY_NAME)
def test_any_name_gets_a_sound_link_whose_score_no_order_of_the_table_changes(name):
    link = SEARCH.link(name)
    assert 0 <= link.score <= 1 and set(link.candidates) <= TITLES.keys()
    assert link.code is None or (link.score >= THRESHOLD and link.title == TITLES[link.code])
    assert BACKWARDS.link(name).score == pytest.approx(link.score, abs=2e-4)


ANY_CODE = st.from_regex(r"[BLM][0-4]\d\d?", fullmatch=True)


@seeded(100)
@given(ANY_CODE, ANY_CODE, ANY_CODE)
def test_closeness_is_that_of_leaves_in_a_tree(one, two, three):
    assert closeness(one, two) == closeness(two, one)
    assert (closeness(one, two) == 1) == (one[:3] == two[:3])
    assert closeness(one, three) >= min(closeness(one, two), closeness(two, three))
    assert one[0] == two[0] or closeness(one, two) == 0
