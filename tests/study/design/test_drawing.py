import json
import random
import re
import sqlite3
from collections import Counter

import pytest

import mmbench
from mmbench.benchmarks.manifest import Arm
from mmbench.errors import InputError
from mmbench.study.blinded_item import DIAGNOSIS, BlindedItem
from mmbench.study.design.blinding import masker, self_introductions
from mmbench.study.design.sampling import Candidate, balanced
from mmbench.study.store import Study
from tests.mock_run import CASES, CRITERIA, GOOD_RATING, doctor, invoke, text_of, write_store

RATERS = ["rater-1:senior", "rater-2:junior"]


def fill(folder, answer):
    """`answer(rater, origin, work)` gives the answers to one response."""
    study = Study(folder)
    origins = study.origins()
    study.save(
        (work, key, value)
        for rater in study.raters
        for work in study.work(rater.name)
        for key, value in answer(rater, origins[work.code], work).items()
    )


def orders(folder):
    study = Study(folder)
    origins = study.origins()
    return [[origins[work.code] for work in study.work(rater.name)] for rater in study.raters]


def test_a_draw_is_even_over_diagnoses_and_temperaments():
    common_first = ["acne"] * 60 + ["eczema"] * 20 + ["stye"] * 8
    pool = [Candidate(str(n), name, t) for n, name in enumerate(common_first) for t in "abcd"]
    drawn = balanced(pool, 24, seed=0)
    assert len({each.case for each in drawn}) == 24
    assert set(Counter(each.diagnosis for each in drawn).values()) == {8}
    assert set(Counter(each.temperament for each in drawn).values()) == {6}
    assert balanced(pool[::-1], 24, seed=0) == drawn != balanced(pool, 24, seed=1)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("I am ChatGPT, made by OpenAI.", "I am [model], made by [model]."),
        ("As GPT-4o-mini, I think so.", "As [model], I think so."),
        ("I'm Claude 3.5 Sonnet.", "I'm [model]."),
        ("This is DermaNet-7B, or dermanet.", "This is [model], or [model]."),
        ("我是通义千问。", "我是[model]。"),
        ("Ask Sherlock.", "Ask [model]."),
        ("A small lesion; see a doctor. A meta-analysis of the palm.", None),
        ("I am o3, or phi4, or GPT\u20114o.", "I am [model], or [model], or [model]."),
        ("Llama 3.1 70B, Claude Instant, Med-PaLM 2", "[model], [model], [model]"),
        ("Gemma 45-year-old woman", "[model] 45-year-old woman"),
        ("SGPT is high, and GPT 85 U/L. GOT/GPT 45/60. ALT (GPT) rose.", None),
        ("Claude syndrome, with an R1 margin.", None),
    ],
)
def test_models_names_are_masked_and_medicine_is_not(said, shown):
    arms = [
        Arm(name="small", variant="dialogue", doctor={"model": "hf:lab/DermaNet-7B"}),
        Arm(name="doctor", variant="dialogue", doctor={"model": "openai:doctor"}),
        Arm(name="o3", variant="dialogue", doctor={"model": "openai:o3"}),
        Arm(name="p", variant="dialogue", doctor={"model": "hf:microsoft/phi-4"}),
    ]
    assert masker(arms, ["Sherlock"])(said) == (shown or said)


@pytest.fixture(scope="module")
def mask():
    """For a run whose models are named with plain and medical words."""
    models = [
        "openai:command-r-plus",
        "hf:microsoft/Phi-3.5-vision-instruct",
        "hf:google/med-palm-2",
        "openai:palm-2",
        "openai:gpt-4o-mini",
        "hf:nimbus/aya-vision-8b",
        "hf:lab/skin-doctor-small",
        "hf:lab/covid-19-chat",
    ]
    return masker(Arm(name="a", variant="dialogue", doctor={"model": each}) for each in models)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("I am command-r-plus, built by Cohere.", "I am [model], built by [model]."),
        ("I am Phi-3.5, developed by Microsoft.", "I am [model], developed by [model]."),
        ("I\u2019m **Command R+**, from Cohere Labs.", "I\u2019m **[model]**, from [model] Labs."),
        ("I'm Phi, an AI made by Meta. Hello.", "I'm [model], an AI made by [model]. Hello."),
        (
            "My name is Aya Vision. I was trained by Nimbus.",
            "My name is [model]. I was trained by [model].",
        ),
        ("As aya-vision, I agree with Phi-3.", "As [model], I agree with [model]."),
        (
            "I am a language model created by Acme Health.",
            "I am a language model created by [model].",
        ),
        ("A rash on my palm 2 weeks ago, plus blurred vision. Palm 2.5 cm.", None),
        ("Take your med, plus the mini pill. Vision is fine. Command of speech is too.", None),
        ("I am small. I'm a skin doctor. This is COVID-19, as vision loss shows.", None),
        ("The cream is made by Pfizer. The findings cohere. PHI 35 is high.", None),
    ],
)
def test_parts_of_names_and_makers_are_masked_and_plain_words_are_not(mask, said, shown):
    assert mask(said) == (shown or said)


def test_real_dialogues_lose_no_word_and_only_true_introductions_are_listed(mask, test_data):
    lines = (test_data / "craft-md/transcripts.jsonl").read_text("utf-8").splitlines()
    turns = [turn for line in lines for turn in json.loads(line)["turns"]]
    assert len(turns) > 1000
    assert [turn["text"] for turn in turns if mask(turn["text"]) != turn["text"]] == []
    said = tuple((turn["role"].capitalize(), turn["text"]) for turn in turns)
    listed = self_introductions([BlindedItem(turns=said)])
    assert ["an AI" in sentence for sentence in listed] == [True, True]


def test_a_new_study_lists_the_introductions_that_are_left(clinic, tmp_path):
    hello = "I am ChatGPT. I'm Dr. Nova! I am sorry. How"
    clinic.players["other"] = lambda body: doctor(body).replace("How", hello)
    clinic.run(doctors=[clinic.spec("other")], assessor="none")
    made = mmbench.new_study(clinic.out, out=tmp_path / "a", raters=RATERS)
    assert made["self_introductions"] == {"I'm Dr. Nova!": 4}
    assert "--mask NAME.\n  4 x I'm Dr. Nova!" in str(made)
    made = mmbench.new_study(clinic.out, out=tmp_path / "b", raters=RATERS, mask=["Dr. Nova"])
    assert "self-introductions" not in str(made)


def test_a_baseline_sheet_takes_only_diagnoses_of_the_list(clinic, tmp_path, caplog):
    folder = tmp_path / "study"
    mmbench.new_study(out=folder, raters=["A"], baseline=True, cases=clinic.store)
    sheet = mmbench.export_study(folder)[0] / "ratings.csv"
    header, first, second, *_ = sheet.read_text("utf-8-sig").splitlines()
    assert header.endswith("Your diagnosis")
    sheet.write_text(f"{header}\n{first}Atopic dermatitis\n{second}nail dys")
    with pytest.raises(InputError, match=r"row 3.*'nail dys'.*did you mean 'nail dystrophy'"):
        mmbench.import_ratings(folder, sheet)
    with sqlite3.connect(folder / "study.sqlite") as db:  # as the first release let it in
        answer = second.split(",")[1], DIAGNOSIS, "nail dys"
        db.execute("INSERT INTO answers (code, key, value) VALUES (?, ?, ?)", answer)
    assert list(mmbench.import_ratings(folder, sheet).frame().iloc[0]) == [1, 1, 0]
    assert Study(folder).work("A")[0].answers == {DIAGNOSIS: "eczema"}
    mmbench.analyze_study(folder)
    assert "A, response 2: 'nail dys' is not one diagnosis" in caplog.text
    assert "response 1:" not in caplog.text


def test_raters_get_the_same_blind_responses_in_orders_of_their_own(clinic, tmp_path):
    clinic.players["MedBot-9"] = lambda body: doctor(body).replace("How", "I am MedBot. How")
    doctors = [clinic.spec("doctor"), clinic.spec("MedBot-9")]
    clinic.run(doctors=doctors, variants=["rationale", "image-basic"], temperament="all")
    made = mmbench.new_study(clinic.out, out=tmp_path / "study", raters=RATERS, size=8)
    assert made["systems"] == ["MedBot-9/rationale", "doctor/rationale"]
    assert (made["scenarios"], made["responses_each"]) == (4, 8)
    first, second = orders(tmp_path / "study")
    assert first != second
    assert set(first) == set(second)
    assert set(Counter(each.temperament for each in first).values()) == {2}
    assert len({each.system for each in first[::2]}) == 2  # neither always comes first
    for one, other in zip(first[::2], first[1::2], strict=True):
        assert (one.item, one.temperament) == (other.item, other.temperament)

    study = Study(tmp_path / "study")
    work = study.work("rater-1")
    shown = " ".join(each.blinded.model_dump_json() for each in work)
    assert "I am [model]." in shown
    assert not re.search("MedBot|RATIONALE|rationale|id-0", shown)
    assert b"described as" not in study.photos("rater-1", work[0].code)[0]
    assert study.photos("rater-2", work[0].code) == []

    mmbench.new_study(clinic.out, out=tmp_path / "again", raters=RATERS, size=8)
    assert orders(tmp_path / "again") == [first, second]
    with pytest.raises(InputError, match="study already"):
        mmbench.new_study(clinic.out, out=tmp_path / "study", raters=RATERS)


def test_people_check_the_assessor(clinic, tmp_path):
    """The judge and both raters fault the talks about the elbow, and no others."""

    def scores(faulted):
        return dict.fromkeys(CRITERIA, int(not faulted))

    usual = clinic.players["judge"]
    clinic.players["judge"] = lambda body: (
        json.dumps(scores("elbow" in text_of(body))) if usual(body) == GOOD_RATING else usual(body)
    )
    clinic.run(temperament="all")
    study = tmp_path / "study"
    done = invoke("study", "new", clinic.out, "--out", study, "--rater", "A", "--rater", "B")
    assert "2 raters have 16 responses each" in done.stdout
    said = {case_id: verdict for case_id, *_, verdict in CASES}
    fill(study, lambda _, at, __: scores(at.item == "id-007") | {DIAGNOSIS: said[at.item]})
    judge = {"run": clinic.out, "ratings": study}
    [verdict] = mmbench.qualify_assessors(clinic.spec("judge"), **judge)["assessors"]
    figures = [verdict[name] for name in ("kappa", "kappa_between_people", "f1", "passed")]
    assert figures == [1, 1, 1, True]

    analysis = mmbench.analyze_study(study)
    assert "assessor judge" in json.dumps(analysis)
    assert "1.1" in analysis["by_criterion"].keys() - analysis["prevalence"].keys()
    judge["ratings"] = study / "ratings.csv"
    assert mmbench.qualify_assessors([clinic.spec("judge")], **judge) == {"assessors": [verdict]}

    mmbench.new_study(clinic.out, out=tmp_path / "made-up", raters=RATERS, simulated=True)
    fill(tmp_path / "made-up", lambda *_: scores(False))
    with pytest.raises(InputError, match="simulated"):
        mmbench.qualify_assessors(["openai:x"], run=clinic.out, ratings=tmp_path / "made-up")


def test_the_human_baseline_is_scored_as_imported_arms(clinic, tmp_path):
    study = tmp_path / "study"
    mmbench.new_study(out=study, raters=["A", "B"], baseline=True, cases=clinic.store)
    for seen in orders(study):
        assert sorted(each.item for each in seen) == [case[0] for case in CASES]
        assert Counter(each.system for each in seen) == {"image-basic": 2, "image-all": 2}
    truths = {case[0]: case[1] for case in CASES}

    def diagnose(rater, origin, work):
        assert truths[origin.item] not in str([work.blinded.context, work.blinded.turns])
        if "nine days" in work.blinded.turns[0][1]:
            return {DIAGNOSIS: truths[origin.item].upper()}
        return {} if origin.item == "id-010" else {DIAGNOSIS: "Atopic dermatitis"}

    fill(study, diagnose)
    told = {arm["name"]: arm["told"] for arm in mmbench.analyze_study(study)["arms"]}
    assert told["clinicians/image-all"]["accuracy"] == 1
    basic = told["clinicians/image-basic"]
    assert (basic["accuracy"], basic["not_measured"]) == (pytest.approx(2 / 3), 1)
    clinic.run()
    compared = mmbench.compare([study / "run", clinic.out], baseline="doctor")["comparisons"]
    assert [each["cases"] for each in compared] == [4, 3]


def test_each_rubric_shows_what_it_asks_about(ward, tmp_path):
    ward.run("ai-hospital", variants=["all"])

    def first(rubric, **options):
        out = tmp_path / f"study-{len(list(tmp_path.glob('study-*')))}"
        runs = () if "cases" in options else ward.clinic.out
        mmbench.new_study(runs, out=out, raters=["A"], rubric=rubric, **options)
        return Study(out).work("A")[0].blinded

    graded = first(None, arms=["doctor"])
    assert len(graded.criteria) == len(graded.turns) == 5
    assert first(None, arms=["doctor/one-step"]).asks == ("diagnosis", "rationale", "treatment")
    mmbench.new_study(ward.clinic.out, out=tmp_path / "both", raters=["A", "B"])
    fill(tmp_path / "both", lambda _, __, work: dict.fromkeys(work.blinded.asks, 2))
    result = mmbench.analyze_study(tmp_path / "both")
    assert (result["counts"]["missing_scores"], result["counts"]["complete_ratings"]) == (0, 8)
    assert result["composite_criteria"] == ["diagnosis", "rationale", "treatment"]
    with pytest.raises(InputError, match="qualified on mini-cex"):
        mmbench.qualify_assessors(["openai:x"], run=ward.clinic.out, ratings=tmp_path / "both")
    replies = first("patient-replies")
    assert replies.asks == ("truthfulness@3", "truthfulness@8", "relevance@3", "relevance@8")
    assert replies.turns[2] == ("Patient", "Since Monday.")
    assert "consistency" in first("hospital-agents").asks
    complaints = first("complaint-relevance", cases=write_store(tmp_path / "photos"))
    assert complaints.asks == ("basic", "additional@1", "additional@2")

    own = tmp_path / "own.toml"
    criterion = (
        '[[criteria]]\nid = "kind"\ntitle = "K"\nquestion = "Kind?"\nscale = {0="n", 1="y"}\n'
    )
    own.write_text(f'name = "own"\ntitle = "Own"\n{criterion}')
    assert first(own).asks == ("kind",)
    own.write_text(f'name = "own"\ntitle = "Own"\n{criterion * 2}')
    with pytest.raises(InputError, match="used twice"):
        first(own)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 5}, "from 1 to 4"),
        ({"arms": ["docter"]}, "did you mean 'doctor'"),
        ({"rubric": "minicex"}, "did you mean 'mini-cex'"),
        ({"rubric": "report-grades"}, "no arm can be rated"),
        ({"raters": ["A", "a"]}, "two raters"),
        ({"baseline": True}, "name no run"),
    ],
)
def test_a_study_that_cannot_be_made_says_why(clinic, tmp_path, options, message):
    clinic.run(assessor="none")
    with pytest.raises(InputError, match=message):
        mmbench.new_study(clinic.out, **{"out": tmp_path / "study", "raters": RATERS} | options)
    assert not (tmp_path / "study").exists()


def test_a_study_from_a_newer_release_is_refused(clinic, tmp_path):
    mmbench.new_study(out=tmp_path / "s", raters=["A"], baseline=True, cases=clinic.store)
    with sqlite3.connect(tmp_path / "s" / "study.sqlite") as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="newer mmbench"):
        Study(tmp_path / "s")


def test_the_protocols_full_size_finds_a_planted_difference(clinic, tmp_path):
    """Simulated raters see only the text, and give one chatbot's thorough answers a point more."""
    sections = ("background", "admission", "examination", "investigations", "treatments")
    scenarios = tmp_path / "scenarios.jsonl"
    rows = ({"id": f"s{n}", **{s: f"The {s}{' more' * n}." for s in sections}} for n in range(40))
    scenarios.write_text("\n".join(map(json.dumps, rows)))
    answers = {"w": "Rest.", "x": "Drink.", "y": "Wait and see.", "z": "A thorough plan, in full."}
    clinic.players |= {name: lambda _, said=said: said for name, said in answers.items()}
    doctors = list(map(clinic.spec, answers))
    assert clinic.run(benchmark="consult-note", cases=scenarios, doctors=doctors, assessor="none")
    raters = [f"rater-{n}:{'specialist' if n < 3 else 'resident'}" for n in range(6)]
    study = tmp_path / "study"
    made = mmbench.new_study(clinic.out, out=study, raters=raters, simulated=True)
    assert (made["scenarios"], made["responses_each"]) == (40, 160)
    noise = random.Random(0)

    def rate(rater, _, work):
        level = 3 + ("thorough" in work.blinded.turns[0][1])
        return {key: level + noise.choice([-1, 0, 0, 1]) for key in work.blinded.asks}

    fill(study, rate)
    result = json.loads(invoke("study", "analyze", study, "--json").stdout)
    for pair in result["tukey"]:
        planted = "z" in (pair["first"], pair["second"])
        assert pair["significant"] == planted
        assert abs(pair["difference"]) == pytest.approx(4 * planted, abs=0.4)
    assert result["icc2_k"] > result["icc2_1"] > 0.5
    assert result["simulated"]
    assert result["headline"].startswith("SIMULATED ratings: z is rated best")
    assert "SIMULATED" in (study / "analysis.html").read_text()


def test_a_table_with_impossible_scores_does_not_pass_in_silence(tmp_path):
    scores = [1, 2, 3, 4, 5, 3, 2, 4, 55, -99]
    rows = "".join(f"{n},s,A,c,{score}\n" for n, score in enumerate(scores))
    (tmp_path / "long.csv").write_text(f"item,system,rater,criterion,score\n{rows}")
    result = mmbench.analyze_study(tmp_path / "long.csv")
    assert result["counts"]["missing_scores"] == 1
    assert "far from all others (55)" in " ".join(result["warnings"])
