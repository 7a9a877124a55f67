import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mmbench
from mmbench.diagnoses.diagnosis_list import load_diagnoses
from mmbench.diagnoses.icd import codebook
from mmbench.diagnoses.icd.hierarchy import closeness
from mmbench.diagnoses.icd.link import ICD_9, ICD_10, category
from mmbench.diagnoses.icd.linker import METHOD, CodeSearch, Linker
from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from perf.linking import accuracy, short_titles
from tests.mock_record_run import Ward

CHINESE = "疾病编码,疾病名称\nI63.900,脑梗死\nI63.900,脑梗塞\nI10.x00,高血压\nK35.800,急性阑尾炎\n"

# The diagnosis list groups these under a label; ICD-10-CM gives them another category.
CODED_APART = {
    "A54": "gonococcal conjunctivitis",
    "A60": "herpes genitalis;genital herpes",
    "A63": "genital wart;anogenital wart;condyloma acuminatum;condylomata acuminata",
    "A69": "necrotizing ulcerative gingivitis;acute necrotizing ulcerative gingivitis;trench mouth",
    "A74": "chlamydial conjunctivitis",
    "B30": "viral conjunctivitis;epidemic keratoconjunctivitis",
    "B35": "dermatophytosis;tinea corporis;tinea pedis;tinea cruris;tinea manuum;tinea imbricata;"
    "ringworm;athlete's foot;jock itch;kerion",
    "B37": "candidiasis",
    "J35": "chronic tonsillitis",
    "L20": "atopic dermatitis;flexural eczema;infantile eczema;atopic neurodermatitis;"
    "Besnier's prurigo",
    "L24": "irritant contact dermatitis;irritant contact eczema",
    "L56": "photocontact dermatitis;solar urticaria",
    "L66": "lichen planopilaris",
}

# Model-labelled: name=ICD-10-CM category and ICD-9-CM category.
EVERYDAY = """
Hepatitis A=B15 070;Hepatitis A infection=B15 070;Acute hepatitis A=B15 070;Hepatitis B=B19 070
Hepatitis C=B19 070;Chronic hepatitis B=B18 070;Hepatitis E=B17 070;Hep A=B15 070
Vitamin A deficiency=E50 264;Vitamin D deficiency=E55 268;Vitamin K deficiency=E56 269
Vitamin C deficiency=E54 267;Vitamin B12 deficiency=E53 266;Influenza A=J10 487;Influenza B=J10 487
Hemophilia A=D66 286;Hemophilia B=D67 286;Type 1 diabetes=E10 250;Type II diabetes=E11 250
Pneumococcal pneumonia=J13 481;Endometritis=N71 615;Cervicitis=N72 616;Salpingitis=N70 614
Prostatitis=N41 601;Epididymitis=N45 604;Orchitis=N45 604;Urethritis=N34 597;Cystitis=N30 595
Pyelonephritis=N12 590;Vaginitis=N76 616;Mastitis=N61 611;Endometriosis=N80 617;Oophoritis=N70 614
Meningitis=G03 322;Encephalitis=G04 323;Myocarditis=I51 429;Acute pericarditis=I30 420
Endocarditis=I38 424;Peritonitis=K65 567;Esophagitis=K20 530;Gastritis=K29 535;Colitis=K52 558
Pancreatitis=K85 577;Cholecystitis=K81 575;Cholangitis=K83 576;Diverticulitis=K57 562
Appendicitis=K37 541;Laryngitis=J04 464;Pharyngitis=J02 462;Sinusitis=J32 473;Bronchitis=J40 490
Bronchiolitis=J21 466;Epiglottitis=J05 464;Pleurisy=R09 511;Osteomyelitis=M86 730;Bursitis=M71 727
Tendinitis=M77 726;Myositis=M60 729;Uveitis=H20 364;Keratitis=H16 370;Blepharitis=H01 373
Thyroiditis=E06 245;Vasculitis=I77 447;Phlebitis=I80 451;Cellulitis=L03 682;Otitis media=H66 382
Otitis externa=H60 380;Labyrinthitis=H83 386;Optic neuritis=H46 377;Glomerulonephritis=N05 583
Septic arthritis=M00 711;Rheumatoid arthritis=M06 714;Osteoarthritis=M19 715;Gout=M10 274
Osteoporosis=M81 733;Sciatica=M54 724;Scoliosis=M41 737;Fibromyalgia=M79 729;Lupus=M32 710
Asthma=J45 493;Emphysema=J43 492;Pneumothorax=J93 512;Pleural effusion=J90 511;Empyema=J86 510
Pulmonary embolism=I26 415;Pulmonary edema=J81 514;Bronchiectasis=J47 494;Croup=J05 464
Aspiration pneumonia=J69 507;Mycoplasma pneumonia=J15 483;Viral pneumonia=J12 480
Klebsiella pneumonia=J15 482;Staphylococcal pneumonia=J15 482;Tuberculosis=A15 011
Atrial fibrillation=I48 427;Angina=I20 413;Aortic stenosis=I35 424;Aortic dissection=I71 441
Mitral regurgitation=I34 424;Cardiomyopathy=I42 425;Cardiac tamponade=I31 423;Hypotension=I95 458
Varicose veins=I83 454;Hemorrhoids=K64 455;Subarachnoid hemorrhage=I60 430;Migraine=G43 346
Epilepsy=G40 345;Parkinson's disease=G20 332;Multiple sclerosis=G35 340;Bell's palsy=G51 351
Myasthenia gravis=G70 358;Carpal tunnel syndrome=G56 354;Peripheral neuropathy=G62 356
Dementia=F03 294
Schizophrenia=F20 295;Bipolar disorder=F31 296;Panic disorder=F41 300;Insomnia=G47 780
Hypothyroidism=E03 244;Hyperthyroidism=E05 242;Graves disease=E05 242;Addison's disease=E27 255
Cushing syndrome=E24 255;Goiter=E04 240;Hyperkalemia=E87 276;Hypoglycemia=E16 251;Obesity=E66 278
Diabetic ketoacidosis=E11 250;Anemia=D64 285;Sickle cell disease=D57 282;Thrombocytopenia=D69 287
Leukemia=C95 208;Lymphoma=C85 202;Multiple myeloma=C90 203;Melanoma=C43 172;Breast cancer=C50 174
Lung cancer=C34 162;Colon cancer=C18 153;Prostate cancer=C61 185;Ovarian cancer=C56 183
Cirrhosis=K74 571;Celiac disease=K90 579;Ulcerative colitis=K51 556;Peptic ulcer=K27 533
Inguinal hernia=K40 550;Intussusception=K56 560;Anal fissure=K60 565;Liver abscess=K75 572
Hydronephrosis=N13 591;Nephrotic syndrome=N04 581;Ovarian cyst=N83 620;Hydrocele=N43 603
Ectopic pregnancy=O00 633;Preeclampsia=O14 642;Placenta previa=O44 641;Glaucoma=H40 365
Cataract=H26 366;Retinal detachment=H33 361;Malaria=B54 084;Measles=B05 055;Mumps=B26 072
Syphilis=A53 097;Gonorrhea=A54 098;Chlamydia=A74 079;Lyme disease=A69 088;Tetanus=A35 037
Mononucleosis=B27 075;Scabies=B86 133;Impetigo=L01 684;Sarcoidosis=D86 135;Pertussis=A37 033
Meningioma=D32 225;Lymphadenitis=I88 289;Parotitis=K11 527;Proctitis=K62 569;Arthritis=M19 716
Nephritis=N05 583;Retinitis=H30 363;Enteritis=K52 558;Brain abscess=G06 324;Tonsillitis=J03 463
Group A strep pharyngitis=J02 034;Postpartum endometritis=O86 670;Sweet syndrome=L98 695
Vit A deficiency=E50 264;Viral hepatitis type A=B15 070;TB meningitis=A17 013
Alzhiemer disease=G30 331;Chest pain r/o MI=R07 786;Chest pain (rule out MI)=R07 786
"""


def found(name, system=ICD_10):
    code = Linker(system).link([name])[0].code
    return code and category(code)


def own(tmp_path, text, name="codes.csv"):
    (tmp_path / name).write_text(text, "utf-8")
    return Linker(ICD_10, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "icd10", "icd9"),
    [
        ("heart attack", "I21", "410"),
        ("Poorly controlled type 2 diabetes", "E11", "250"),
        ("UTI", "N39", "599"),
        ("relapsed ALL", "C91", "204"),
        ("Community-acquired pneumonia", "J18", "486"),
        ("Acute kidney injury", "N17", "584"),
        ("Sepsis secondary to UTI", "A41", "038"),
        ("Crohn's disease", "K50", "555"),
        ("pancreatic head carcinoma", "C25", "157"),
        ("iron deficiency anaemia", "D50", "280"),
        ("pnuemonia", "J18", "486"),
        ("testicular torsion", "N44", "608"),
        ("Heart failure (ICD-9: 428.0)", "I50", "428"),
        ("Parvovirus (B19)", "B34", "079"),
        ("Asthma (K35.80)", "J45", "493"),
    ],
)
def test_names_as_doctors_write_them(name, icd10, icd9):
    assert (found(name), found(name, ICD_9)) == (icd10, icd9)


@pytest.mark.parametrize("system", [ICD_10, ICD_9])
def test_what_is_no_diagnosis_stays_unlinked(system):
    names = ["further tests are needed", "unknown", "", "?", "asdf qwer", "foo", "N/A", "x" * 9999]
    names += ["No evidence of pneumonia", "pneumonia ruled out", "see a dermatologist"]
    names += ["all of the above", "ALL OF THE ABOVE", "All clear", "heel pad", "I am not sure"]
    assert [name for name in names if found(name, system)] == []
    assert Linker(system).link(["No pneumonia"])[0].title


def test_everyday_diagnoses():
    wanted = dict(item.split("=") for item in re.split(r"[;\n]", EVERYDAY.strip()))
    assert {name: f"{found(name)} {found(name, ICD_9)}" for name in wanted} == wanted


def test_the_example_records_link_to_their_own_codes():
    lines = (Path(__file__).parents[3] / "images" / "records.jsonl").read_text("utf-8")
    for record in map(json.loads, lines.splitlines()):
        linked = [found(name, ICD_9) for name in record["diagnoses"]]
        assert linked == [category(code) for code in record["codes"]]


@pytest.mark.parametrize("system", [ICD_10, ICD_9])
def test_no_guess_at_surnames_bare_words_or_what_is_to_be_ruled_out(system):
    names = ["Meigs syndrome", "Dent disease", "Bart syndrome", "Ulcer", "Rule out pneumonia"]
    names += ["r/o sepsis", "Rule-out: MI, PE", "Cannot exclude sepsis", "Pneumonia (rule out)"]
    names += ["Rule out pneumonia (J18.9)", "Need to rule out appendicitis"]
    assert [name for name in names if found(name, system)] == []
    assert Linker(system).link(["Rule out pneumonia"])[0].title.startswith("Pneumonia")


def test_another_letter_numeral_or_rare_cause_is_no_match(tmp_path):
    table = "code,name\nB16,acute hepatitis B\nE10,type 1 diabetes\nA18,tuberculous oophoritis\n"
    names = ["acute hepatitis A", "type II diabetes", "left oophoritis", "type I diabetes"]
    assert [link.code for link in own(tmp_path, table).link(names)] == [None, None, None, "E10"]


def test_a_code_links_to_itself():
    links = Linker(ICD_10).link(["j18.9", "chest trouble (J18.9)", "Pneumonia [J18.1]", "J99.99"])
    assert [link.code for link in links] == ["J189", "J189", "J181", None]
    assert [link.code for link in Linker(ICD_9).link(["428.0", "038"])] == ["4280", "038"]


def test_labels_and_synonyms_land_in_their_category_unless_icd_codes_them_apart():
    apart = {name: code for code, names in CODED_APART.items() for name in names.split(";")}
    apart |= {entry.text: category(entry.code) for entry in codebook._everyday_names("icd10")}
    for diagnosis in load_diagnoses().entries:
        wanted = category(diagnosis.icd10)
        assert found(diagnosis.name) == wanted
        synonyms = {name: found(name) for name in diagnosis.synonyms}
        assert synonyms == {name: apart.get(name, wanted) for name in diagnosis.synonyms}


def test_everyday_names_have_real_codes():
    for system, column in [(ICD_10, "icd10"), (ICD_9, "icd9")]:
        entries = list(codebook._everyday_names(column))
        links = Linker(system).link([entry.text for entry in entries])
        assert [link.code for link in links] == [entry.code for entry in entries]
        assert [link.code for link in links if not link.title] == []


def test_a_link_does_not_depend_on_neighbours_or_threads():
    names = ["chr kidney dis", "gout flare", "viral rash", "unknown"]
    linker = Linker(ICD_10)
    with ThreadPoolExecutor(4) as threads:
        apart = list(threads.map(lambda name: linker.link([name])[0], names))
    assert apart == linker.link(names[::-1])[::-1]


def test_own_chinese_table(tmp_path):
    links = own(tmp_path, CHINESE).link(["脑梗塞", "急性脑梗死", "高血压3级", "需要进一步检查"])
    assert [link.code for link in links] == ["I63900", "I63900", "I10X00", None]
    assert (links[0].title, links[0].score) == ("脑梗死", 1)
    assert (links[1].candidates, links[3].candidates) == (("I63900",), ())


def test_identity_follows_content_and_not_the_path(tmp_path):
    identity = own(tmp_path, CHINESE).identity
    assert json.loads(json.dumps(identity)) == own(tmp_path, CHINESE, "moved.csv").identity
    assert identity != own(tmp_path, CHINESE + "J18.9,肺炎\n").identity
    assert Linker(ICD_9).identity != Linker(ICD_10).identity != identity


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,name\n", "holds no code"),
        ("code,name\nJ18,\n", "row 2: the code J18 has no name"),
        ("code,name\n肺炎,J18\n", "row 2: '肺炎' is not one code"),
        ("J18,pneumonia\n", "no column 'code'"),
    ],
)
def test_a_faulty_table_is_refused_at_once(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        own(tmp_path, text)


def test_closeness_counts_shared_levels():
    others = ["L20.0", "L309", "L400", "B369", "X00", "???"]
    assert [closeness("L209", other) for other in others] == [1, 2 / 3, 1 / 3, 0, 0, 0]


def test_making_a_linker_loads_no_large_library():
    program = (
        "import sys; from mmbench.diagnoses.icd.linker import Linker; Linker('ICD-9-CM').identity;"
        "sys.exit(bool({'torch', 'sklearn', 'rapidfuzz', 'simple_icd_10_cm'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_short_titles_find_their_long_ones(test_data):
    search = CodeSearch(codebook.icd9_long_titles())
    assert accuracy("", search.link, short_titles(test_data, quick=True)).met


def test_a_name_gets_the_most_specific_code_that_icd_has():
    wanted = {
        "tinea capitis": "B350",
        "Tinea capitis (scalp ringworm)": "B350",
        "tinea barbae": "B350",
        "tinea": "B359",
        "cutaneous candidiasis": "B372",
        "cold sore": "B001",
        "atopic eczema": "L209",
        "nummular eczema": "L300",
        "poison ivy": "L237",
        "herpetic gingivostomatitis": "B002",
        "canker sore": "K120",
        "CREST syndrome": "M341",
        "crest": "M341",
        "<|begin_of_box|>tinea capitis<|end_of_box|>": "B350",
        r"\boxed{\text{CREST syndrome}}": "M341",
        "psoriasis, not scabies, hives or eczema": "L409",
        "gout, lupus and sepsis ruled out": None,
    }
    links = Linker(ICD_10).link(list(wanted))
    assert {name: link.code for name, link in zip(wanted, links, strict=True)} == wanted
    assert (found("tinea capitis", ICD_9), found("CREST syndrome", ICD_9)) == ("110", "710")


@pytest.mark.parametrize("system", [ICD_10, ICD_9])
def test_no_link_rests_on_one_chance_word(system):
    names = ["iliac syndrome", "spur disease", "Moll cyst", "bullous xyzzy", "tunnel disease"]
    assert [name for name in [*names, "CHARGE syndrome"] if found(name, system)] == []
    assert found("Hashimoto disease", system) in ("E06", "245")


def test_a_run_linked_by_an_earlier_method_is_linked_again_with_no_call(clinic):
    shutil.copytree(Path(__file__).parents[2] / "released/v0.1.0/hospital", clinic.out)
    [before] = mmbench.write_report(clinic.out)["arms"]
    assert read_run(clinic.out).manifest.linker["method"] < METHOD
    assert mmbench.run(**Ward(clinic).settings("ai-hospital")).ok
    [after] = mmbench.write_report(clinic.out)["arms"]
    assert read_run(clinic.out).manifest.linker["method"] == METHOD
    assert (before["filed"]["f1"], after["filed"]["f1"], clinic.server.requests) == (0.4, 0.4, [])
