"""Scenario stores, abbreviations, identifiers and reference texts."""

import pytest

import mmbench
from mmbench.api.stores import open_cases
from mmbench.cases.abbreviations import expand, expand_store, load_abbreviations
from mmbench.cases.checks.personal_data import identifiers_in
from mmbench.cases.formats.scenarios import HEADINGS
from mmbench.cases.references import open_references
from mmbench.errors import InputError

HEADER = "id,background,admission,examination,investigations,treatments"
TABLE = {
    "c/st": "culture",
    "T/F": "pending",
    "CMV": "cytomegalovirus",
    "CMV D+R-": "CMV mismatch",
    "L": "left",
    "T": "temperature",
}


def written(folder, text, name="table.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_the_protocols_headings_mean_the_same_in_any_order(tmp_path):
    ours = open_cases(written(tmp_path, f"{HEADER}\n007,a,b,c,d,e")).cases
    theirs = ";".join([*reversed(HEADINGS.values()), "Scenario ID"])
    assert open_cases(written(tmp_path, f"{theirs}\ne;d;c;b;a;007")).cases == ours
    assert (ours[0].id, ours[0].diagnoses, ours[0].sections["admission"]) == ("007", (), "b")


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_exported_scenarios_read_the_same(tmp_path, format):
    rows = '\na,"- one\n- two",b,c,,e,Gout,x\nb,a,b,c,d,e,,y'
    store = written(tmp_path, f"{HEADER},diagnosis,ward{rows}")
    mmbench.export_cases(store, tmp_path / "out", format=format)
    assert open_cases(tmp_path / "out").cases == open_cases(store).cases


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace("admission", "admision") + "\n1,a,b,c,d,e", "did you mean 'admision'"),
        (f"{HEADER},diagnosos\n1,a,b,c,d,e,f", "did you mean 'diagnosis'"),
        (f"{HEADER}\n1,,,,,", "row 2: all five sections are empty"),
        (f"{HEADER}\n1,a,b,c,d,e\n1,a,b,c,d,e", "row 3: the id '1' is already used"),
        (f"{HEADER},image\n1,a,b,c,d,e,f.png", "a scenario has no photo"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_cases(written(tmp_path, text))


def test_the_check_warns_and_finds_no_fault(tmp_path):
    found = mmbench.check_cases(written(tmp_path, f"{HEADER}\n1,a,Seen by Dr\xa0Example.,c,,e"))
    assert found["faults"] == []
    assert [(each["kind"], each["detail"]) for each in found["oddities"]] == [
        ("empty_section", "investigations"),
        ("likely_identifier", "name in admission: 'Dr Example'"),
    ]
    shipped = mmbench.check_cases("starter-scenarios")
    assert (shipped["cases"], shipped["synthetic"], shipped["oddities"]) == (4, True, [])


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Mrs. Example", "name"),
        ("Name: Ann Example", "name"),
        ("MRN: 0048213", "record or ID number"),
        ("hospital no. 12-34567", "record or ID number"),
        ("A123456(7)", "record or ID number"),
        ("Tel 5550 0100", "phone number"),
        ("(202) 555-0100", "phone number"),
        ("+852 5550 0100", "phone number"),
        ("55500100", "long number"),
        ("ann@example.org", "e-mail address"),
        ("12 Example Hill Road", "address"),
        ("DOB: 03/04/1951", "date of birth"),
        ("born on 3 April 1951", "date of birth"),
        ("St Example's Hospital", "hospital's name"),
    ],
)
def test_identifiers_are_found(text, kind):
    assert list(identifiers_in(f"noted, {text}, and so on")) == [(kind, text)]


def test_clinical_text_is_no_identifier():
    text = (
        "Admitted 2024-01-03. Hospital-acquired pneumonia. MR Angiogram. ID consult on day 12. "
        "HBV DNA 25000000 IU/mL, platelets 150 000, BP 120/80. Born in 1950. Flat affect. "
        "The Hospital pharmacy gave 1000-2000 mg. CD4 200. Balance +1500 mL."
    )
    assert list(identifiers_in(text)) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blood c/st (T/F).", "Blood culture (pending)."),
        ("CMV D+R-, CMV  D+R\u2212; CMV D+R+", "CMV mismatch, CMV mismatch; cytomegalovirus D+R+"),
        ("L leg, 4 mmol/L, 2 L/min, T-cell, t, LL", "left leg, 4 mmol/L, 2 L/min, T-cell, t, LL"),
    ],
)
def test_whole_tokens_are_expanded_once(text, expected):
    assert expand(text, TABLE) == expected


def test_abbreviations_that_cannot_be_trusted_are_refused(tmp_path):
    table = written(tmp_path, "short,long\nMS,mitral stenosis\nMS,multiple sclerosis\nPR,\n")
    with pytest.raises(InputError, match=r"row 3: 'MS' already stands for .*\n.*row 4: it needs"):
        load_abbreviations(table)
    with pytest.raises(InputError, match="is for scenarios"):
        expand_store(open_cases("starter-records"), TABLE)


def test_references_lose_no_word_and_rank_the_closest_first(tmp_path):
    words = [f"word{number}" for number in range(400)]
    written(tmp_path, " ".join(words), "long.txt")
    texts = open_references(tmp_path)
    assert [len(each.text.split()) for each in texts.passages] == [150, 150, 100]
    assert " ".join(each.text for each in texts.passages).split() == words
    assert texts.closest_to("word1 word200 word201") == (texts.passages[1], texts.passages[0])
    written(tmp_path, "", "book.pdf")
    with pytest.raises(InputError, match=r"convert or move book\.pdf"):
        open_references(tmp_path)
