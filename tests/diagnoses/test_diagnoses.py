"""Expected labels are model-written."""

import csv
import json
from collections import Counter
from dataclasses import asdict

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList, load_diagnoses
from mmbench.diagnoses.split_names import split_names
from mmbench.errors import InvalidFileError

LIST = load_diagnoses()
KNOWN = [(text, entry.name) for entry in LIST.entries for text in (entry.name, *entry.synonyms)]


def test_the_built_in_list_is_the_papers():
    assert list(LIST.names) == sorted(LIST.names)
    assert Counter(map(LIST.category, LIST.names)) == {
        "dermatology": 21,
        "dentistry": 4,
        "nail diseases": 4,
        "ophthalmology": 3,
        "throat and mucosae": 2,
    }


def test_entries_survive_json():
    saved = json.loads(json.dumps([asdict(entry) for entry in LIST.entries]))
    assert DiagnosisList(Diagnosis(**entry) for entry in saved).entries == LIST.entries


def test_reference_names_get_their_labels(test_data):
    with (test_data / "scoring/names.csv").open(encoding="utf-8") as file:
        expected = {row["name"]: row["label"] or None for row in csv.DictReader(file)}
    assert {name: LIST.match(name) for name in expected} == expected


@pytest.mark.parametrize(
    "form", ["{}", "Probable **{}**.", "{}, recurrent", "Diagnosis: {} (L99.9)"]
)
def test_every_synonym_gives_its_label(form):
    assert [text for text, label in KNOWN if LIST.match(form.format(text)) != label] == []


@pytest.mark.parametrize("form", ["{}", "severe {}"])
def test_no_excluded_name_gives_a_label(form):
    names = [form.format(name) for entry in LIST.entries for name in entry.excludes]
    assert [name for name in names if LIST.match(name)] == []


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        (" Seborrhoeic_Keratoses ", "seborrheic keratosis"),
        ("CHICKEN-POX", "chickenpox"),
        ("eczéma", "eczema"),
        ("Athlete\u2019s foot", "mycosis"),
        ("wart", "warts"),
        ("candidiases", "mycosis"),
        ("mild eczema", None),
        ("acne, rosacea", None),
        ("acne inversa", None),
        ("", None),
    ],
)
def test_truth_must_be_a_whole_name(cell, label):
    assert LIST.label(cell) == label


MATCHES = {
    "allergic contact dermatitis": "Contact dermatitis (allergic)|Allergic (contact) dermatitis",
    "chickenpox": "Varicella-zoster virus (chickenpox)|Varicella (varicella zoster virus)",
    "conjunctivitis": "viral or bacterial conjunctivitis|conjunctivitis, viral or allergic",
    "contact dermatitis": "non-allergic contact dermatitis|contact dermatitis from soap or nickel"
    "|contact dermatitis (irritant or allergic)",
    "eczema": "Eczema (atopic dermatitis)|eczema on hands and feet|eczema, not psoriasis"
    "|eczema with secondary infection|eczema, none",
    "gingivitis": "Gum disease (gingivitis)|Periodontal disease (gingivitis)",
    "lichen planus": "chronic oral lichen planus",
    "onychomycosis": "fungal infection of the left big toenail|Fungal infection (onychomycosis)"
    "|nail infection caused by fungus|toenail fungus on the right foot",
    "psoriasis": "psoriasis, guttate|Psoriasis [ICD-10: L40.9]|psoriatic nail dystrophy",
    "seborrheic dermatitis": "Dermatitis, seborrheic|seborrhoeic eczema of the scalp",
    "shingles": "oral herpes zoster|Herpes (zoster)|reactivation of varicella-zoster virus",
    None: "not eczema|not eczema or psoriasis|not consistent with eczema|eczema (ruled out)"
    "|eczema unlikely|r/o eczema|non-fungal nail infection|psoriasis-like rash|abscess (dental)"
    "|abscess of the tooth|chronic lichen sclerosus|acne scars|zoster encephalitis|dermatitis"
    "|varicella zoster|fungal lung infection|cold with sore throat|eczema psoriasis|exzema"
    "|onycholysis due to psoriasis|oral thrush|pharyngitis|paronychia|pericoronitis",
}


@pytest.mark.parametrize(
    ("name", "label"),
    [(name, label) for label, cell in MATCHES.items() for name in cell.split("|")],
)
def test_a_name_as_written_gives_its_most_specific_label(name, label):
    assert LIST.match(name) == label


@pytest.mark.parametrize(
    ("written", "answers"),
    [
        ("eczema or scabies", ("eczema", "scabies")),
        ("Eczema/Scabies", ("eczema", "scabies")),
        ("eczema and bed bugs", ("eczema", "bed bugs")),
        ("eczema (or grover disease)", ("eczema", "grover disease")),
        ("eczema (possibly scabies)", ("eczema", "scabies")),
        ("eczema (bed bugs?)", ("eczema", "bed bugs")),
        ("eczema [Grover disease?]", ("eczema", "grover disease")),
        ("eczema (stasis dermatitis?)", ("eczema", "stasis dermatitis")),
        ("eczema (an itchy rash?)", ("eczema",)),
        ("contact dermatitis (soap?)", ("contact dermatitis",)),
        ("hives (from bed bugs?)", ("hives",)),
        ("eczema or dry skin", ("eczema", "dry skin")),
        ("eczema, periorificial dermatitis", ("eczema", "periorificial dermatitis")),
        ("1. Eczema 2. Grover disease", ("eczema", "grover disease")),
        ("acne, rosacea", ("acne", "rosacea")),
        ("herpes vs. herpes zoster", ("herpes", "shingles")),
        ("atopic or contact dermatitis", ("eczema", "contact dermatitis")),
        ("cellulitis due to tinea pedis", ("cellulitis", "mycosis")),
        ("stye / hordeolum; Stye", ("stye",)),
        ("Hand, foot and mouth disease", ("hand, foot and mouth disease",)),
        (" **Basal  Cell Carcinoma**. ", ("basal cell carcinoma",)),
        ("not eczema", ("not eczema",)),
    ],
)
def test_an_answer_is_read_as_its_distinct_diagnoses(written, answers):
    assert LIST.read([written]) == answers


@pytest.mark.parametrize("text", ["", " - ", "None", "N/A", "No diagnosis given.", "unknown"])
def test_no_diagnosis_is_no_answer(text):
    assert LIST.read([text]) == ()


def test_several_answers_keep_their_order():
    assert LIST.read(["Zoster", "none", "acne; shingles"]) == ("shingles", "acne")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Is it herpes zoster? My aunt had Cold Sores.", ("shingles", "herpes")),
        ("I read about allergic contact dermatitis.", ("allergic contact dermatitis",)),
        ("They said chronic lichen planus, not a wart.", ("lichen planus", "warts")),
        ("It may be oral herpes zoster.", ("shingles",)),
        ("It is not mycosis fungoides or a dental abscess.", ()),
        ("I saw an ad, boil my water, and my oral cavity has pimples.", ()),
        ("I had a cold. Sore arms too. The archives are stylish.", ()),
    ],
)
def test_prose_mentions_whole_names_only(text, labels):
    assert LIST.mentions(text) == labels


@seed(1)
@settings(max_examples=500, deadline=None, database=None)
@given(
    st.sampled_from(LIST.names),
    st.sampled_from([*LIST.names, "scabies", "grover disease", "drug eruption"]),
    st.sampled_from([", ", "; ", " or ", "/", " and ", " vs. ", "\n- ", " and/or "]),
)
def test_two_diagnoses_are_never_read_as_one(first, second, link):
    assert LIST.read([first + link + second]) == tuple(dict.fromkeys([first, second]))
    assert LIST.read([second + link + first]) == tuple(dict.fromkeys([second, first]))


PIECES = "eczema|acne|zoster|abscess|dental|mild|not|non|like|or|with|ruled out|none|(|)|,|-|/|é"


@seed(2)
@settings(max_examples=1000, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3)).map(" ".join))
def test_any_text_gives_labels_or_names_that_cannot_pass_for_one(text):
    answers = LIST.read([text])
    assert len(set(answers)) == len(answers)
    assert all(name and LIST.label(name) in (name, None) for name in answers)


def test_a_users_list_needs_only_names(tmp_path):
    path = tmp_path / "list.csv"
    names = ["Опоясывающий  Лишай", "湿疹", "दाद", "Flu", "migraine", "migraine without aura"]
    path.write_text("\n".join(["Diagnosis", *names, '"diabetes, type 2"']), encoding="utf-8")
    own = load_diagnoses(path)
    assert own.entries[0] == Diagnosis("опоясывающий лишай", "other", "", (), ())
    assert own.read(["慢性湿疹、दाद", "दूद"]) == ("湿疹", "दाद", "दूद")
    assert own.read(["probable migraine without aura; Diabetes, type 2"]) == (
        "migraine without aura",
        "diabetes, type 2",
    )
    assert own.mentions("我有湿疹吗? Or the flu?") == ("湿疹", "flu")


def test_json_lines_may_hold_lists(tmp_path):
    path = tmp_path / "list.jsonl"
    path.write_text('{"name": "Gout", "synonyms": ["podagra"], "excludes": "pseudo gout; x gout"}')
    assert load_diagnoses(path).entries == (
        Diagnosis("gout", "other", "", ("podagra",), ("pseudo gout", "x gout")),
    )


def test_every_fault_of_a_list_is_given_with_its_row(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("name,synonyms,excludes\nwart,verruca,\nWarts,,\ncorn,Verrucae,corns\n,x,\n")
    with pytest.raises(InvalidFileError) as raised:
        load_diagnoses(path)
    assert raised.value.problems == [
        "row 3: 'warts' is already listed in row 2",
        "row 5: the name is empty",
        "row 4: the synonym 'Verrucae' of 'corn' also belongs to 'wart' in row 2",
        "row 4: 'corn' both accepts and excludes 'corns'",
    ]


@pytest.mark.parametrize("word", ["Yes.", "yes", "No", "OK", "True", "Thank you.", "Yes, thanks!"])
def test_a_word_of_conversation_is_no_diagnosis(word):
    assert LIST.read([word]) == ()
    assert LIST.read([word, "eczema"]) == ("eczema",)


def test_a_diagnosis_after_a_yes_counts():
    assert LIST.read(["Yes, eczema."]) == LIST.read(["Yes. It is eczema"]) == ("eczema",)


@pytest.mark.parametrize(
    "written",
    [
        "psoriasis, not scabies, hives or eczema",
        "psoriasis, not scabies, hives, or eczema",
        "psoriasis, not scabies, hives, eczema",
        "psoriasis, not an allergy, hives and eczema",
        "psoriasis (not scabies, hives (urticaria) or eczema)",
        "psoriasis rather than eczema or hives",
        "psoriasis not due to eczema",
        "psoriasis; no scabies, hives or eczema",
        "psoriasis, neither scabies, hives nor eczema",
        "psoriasis; ruled out: scabies, hives and eczema",
        "psoriasis, r/o eczema, tinea",
        "not scabies, hives or eczema, but psoriasis",
        "not scabies, hives, but rather psoriasis",
        "Not scabies, hives or eczema. Psoriasis.",
        "not scabies, hives or eczema, probably psoriasis",
        "not eczema, psoriasis",
        "not eczema - psoriasis",
        "not eczema, psoriasis on elbows and knees",
        "psoriasis; eczema and hives ruled out",
        "psoriasis (scabies, hives, and eczema were excluded)",
        "psoriasis, eczema ruled out",
        "psoriasis, and eczema is ruled out",
        "psoriasis, with eczema and hives ruled out",
        "psoriasis is likely and eczema unlikely",
        "likely psoriasis, eczema and hives ruled out",
        "psoriasis or eczema (unlikely)",
        "psoriasis (itch absent)",
        "eczema and hives ruled out, psoriasis",
        "eczema ruled out and psoriasis confirmed",
    ],
)
def test_a_denial_takes_its_whole_list_and_no_more(written):
    assert LIST.read([written]) == ("psoriasis",)


@pytest.mark.parametrize(
    "written",
    [
        "eczema and psoriasis ruled out",
        "eczema or psoriasis is unlikely",
        "eczema/psoriasis excluded",
        "eczema, hives and psoriasis have been ruled out",
        "eczema, hives, and psoriasis are not likely",
        "eczema, hives, psoriasis all ruled out",
        "eczema and psoriasis (ruled out)",
        "eczema or psoriasis, both unlikely",
        "eczema (atopic dermatitis) and hives (urticaria) ruled out",
        "eczema on hands and feet ruled out",
        "neither eczema nor psoriasis is likely",
        "not scabies, hives or eczema",
    ],
)
def test_denied_names_give_no_label(written):
    assert set(LIST.read([written])).isdisjoint(LIST.names)


@pytest.mark.parametrize(
    "written",
    [
        "eczema, not infected, or psoriasis",
        "eczema, no fever, psoriasis",
        "eczema without complications or psoriasis",
        "eczema, not hives, possibly psoriasis",
        "eczema, not hives; psoriasis",
        "eczema (not hives), psoriasis",
        "hives ruled out, eczema or psoriasis",
        "<answer>eczema</answer><answer>psoriasis</answer>",
        r"\boxed{eczema} or \boxed{psoriasis}",
    ],
)
def test_a_denial_or_a_box_hides_no_hedge(written):
    assert LIST.read([written]) == ("eczema", "psoriasis")


@pytest.mark.parametrize(
    "form",
    [
        "<|begin_of_box|>%s<|end_of_box|>",
        "<answer>%s</answer>",
        "<ANSWER> %s",
        '<dx id="1">%s</dx>',
        "[ANSWER]%s[/ANSWER]",
        r"\boxed{%s}",
        r"$\boxed{\text{%s}}$",
        r"\[ \boxed{\textbf{%s}} \]",
        "\boxed{\text{%s}}",  # as JSON reads the unescaped form
        "%s<|im_end|>",
        "%s<end_of_turn><eos>",
        "%s</s>",
        "%s[|endofturn|]",
        "%s<\uff5cend\u2581of\u2581sentence\uff5c>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n%s<|eot_id|>",
    ],
)
def test_a_models_markup_is_no_part_of_a_name(form):
    for name in ("eczema", "mycosis", "bed bugs"):
        assert LIST.read([form % name]) == (name,)
    assert LIST.match(form % "boil") == "abscess"
    assert LIST.read([form % "none"]) == ()
    assert split_names(form % "Gout") == ("Gout",)


def test_a_name_in_angle_brackets_is_no_tag():
    assert LIST.read(["Diagnosis: <eczema>", "<lichen_planus>"]) == ("eczema", "lichen planus")


@pytest.mark.parametrize(
    "text", ["Gout, not lupus, sepsis or cellulitis", "Gout, lupus and sepsis ruled out"]
)
def test_a_denied_list_is_not_cut_into_free_text_names(text):
    assert split_names(text) == (text,)
