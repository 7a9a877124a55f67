import json

import pytest

from mmbench.cases.photos import Photo
from mmbench.curation.build import build_cases
from mmbench.errors import InputError, StoppedError
from mmbench.models.types import Picture
from tests.curation.support import built, folders, picture, reasons, save
from tests.mock_run import photos_of, text_of
from tests.mock_server import MockServer, error

GOOD = '{"complaints": ["It itches.", "It began in May."]}'


@pytest.fixture
def raw(tmp_path):
    return folders(tmp_path / "raw", eczema=3, caries=2)


def build(raw, **settings):
    return build_cases(raw, raw.parent / "out", min_per_class=1, concurrency=1, **settings)


def shows(body, path):
    return photos_of(body) == [Picture(Photo(path, "").load()).data_url]


def test_complaints_that_name_the_diagnosis_are_asked_for_again_but_not_for_ever(raw):
    def write(body):
        stubborn = shows(body, raw / "eczema/0.jpg")
        if "has eczema" in text_of(body) and (stubborn or "named the" not in text_of(body)):
            return '{"complaints": ["It itches.", "My atopic dermatitis is back."]}'
        return f"```json\n{GOOD}\n```"

    with MockServer(write) as server:
        for _ in range(2):
            summary = build(raw, complaint_model=f"openai:writer@{server.url}")
            assert len(server.requests) == 3 + 2 + 2 + 1 + 1
    cases = built(raw.parent / "out")
    failed = cases.pop("eczema/0.jpg")
    assert not summary["complete"] and failed.additional_complaints == ()
    assert "named the diagnosis" in failed.metadata["complaints_fault"]
    assert {case.additional_complaints for case in cases.values()} == {
        ("It itches.", "It began in May.")
    }
    assert cases["caries/3.jpg"].metadata["complaints_origin"] == "model-written"
    assert cases["caries/3.jpg"].metadata["complaints_model"] == "openai:writer"


@pytest.mark.parametrize("status", [401, 500])
def test_a_stopped_build_resumes_on_another_server_and_pays_for_nothing_twice(raw, status):
    out = raw.parent / "out"
    with MockServer(lambda _: GOOD if len(first.requests) < 3 else error(status, "no")) as first:
        model = {"model": f"openai:writer@{first.url}", "retries": 0}
        with pytest.raises(StoppedError):
            build(raw, complaint_model=model)
    assert not (out / "cases.csv").exists()
    with (out / ".replies").open("a") as file:
        file.write('\n["cut sho')
    with MockServer(lambda _: GOOD) as second:
        model = {"model": f"openai:writer@{second.url}", "headers": {"X-Key": "s3cret"}}
        for _ in range(2):
            assert build(raw, complaint_model=model)["complete"]
    assert len(second.requests) == 3 and "s3cret" not in (out / "build.json").read_text()


def test_a_watermarked_photo_gives_way_to_its_clean_copy_and_a_refusal_is_reported(raw):
    save(picture(0, (150, 112)), raw / "eczema" / "clean.jpg")

    def look(body):
        if shows(body, raw / "caries/3.jpg"):
            return error(400, "filtered", code="content_filter")
        return json.dumps({"watermark": shows(body, raw / "eczema/0.jpg")})

    with MockServer(look) as server:
        for _ in range(2):
            summary = build(raw, watermark_model=f"openai:eye@{server.url}")
    assert len(server.requests) == 6
    assert reasons(raw.parent / "out") == {"eczema/0.jpg": "watermark"}
    assert summary["warnings"][0].startswith("1 cases were kept without a watermark check")


def test_a_basic_complaint_for_each_diagnosis_from_the_users_own_prompt(raw, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "basic_complaint.jinja").write_text("Open for {{ diagnosis }}")
    openings = {"Open for eczema": "I itch.", "Open for caries": "It aches."}
    file = tmp_path / "build.toml"
    with MockServer(
        lambda body: json.dumps({"complaints": [openings.get(text_of(body), "Since May.")]})
    ) as server:
        file.write_text(
            'prompts = "own"\nbasic_complaint = "diagnosis"\n'
            f'[complaint_model]\nmodel = "openai:writer@{server.url}"\nmax_tokens = 77\n'
        )
        summary = build(raw, settings=file)
    assert len(server.requests) == 2 + 5 and 77 in server.requests[0].body.values()
    pairs = {(case.diagnoses[0], case.basic_complaint) for case in built(tmp_path / "out").values()}
    assert pairs == {("eczema", "I itch."), ("caries", "It aches.")}
    assert any("gives the label away" in warning for warning in summary["warnings"])
    with pytest.raises(InputError, match="needs a complaint_model"):
        build(raw, basic_complaint="diagnosis")


class OwnWriter:
    async def generate(self, request):
        return f"<think>eczema</think>{GOOD}"


def test_the_users_own_model_writes_complaints(raw):
    build(raw, complaint_model=f"py:{__name__}:OwnWriter")
    complaints = built(raw.parent / "out")["eczema/1.jpg"].additional_complaints
    assert complaints == ("It itches.", "It began in May.")


@pytest.mark.real_model
def test_a_small_real_model_checks_photos_and_writes_complaints(tmp_path, test_data):
    for name, label in [("p000", "seborrheic keratosis"), ("p001", "actinic keratosis")]:
        pixels = Photo(test_data / "photos" / "images" / f"{name}.jpg", name).load()
        save(pixels, tmp_path / "raw" / label / "a.jpg")
    model = {
        "model": "hf:HuggingFaceTB/SmolVLM-256M-Instruct",
        "processor": {"do_image_splitting": False},
        "max_tokens": 80,
        "temperature": 0,
    }
    checked = build_cases(tmp_path / "raw", tmp_path / "a", min_per_class=1, watermark_model=model)
    assert checked["cases"] + checked["rejected"].get("watermark", 0) == 2
    assert not any("watermark check" in warning for warning in checked["warnings"])
    build_cases(tmp_path / "raw", tmp_path / "b", min_per_class=1, complaint_model=model)
    cases = built(tmp_path / "b").values()
    print(checked["rejected"], [(case.additional_complaints, case.metadata) for case in cases])
    assert len(cases) == 2
    for case in cases:
        assert "keratosis" not in " ".join(case.additional_complaints).lower()
        written = case.metadata.get("complaints_origin") == "model-written"
        assert written == bool(case.additional_complaints) != ("complaints_fault" in case.metadata)
