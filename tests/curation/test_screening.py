import json
import shutil

import pytest
from PIL import ImageFilter, ImageOps

from mmbench.api.stores import check_cases, open_cases
from mmbench.curation.build import build_cases
from mmbench.curation.quality import sharpness
from mmbench.errors import InputError
from mmbench.files import file_digest
from tests.curation.support import built, decide, folders, picture, reasons, rejections, save
from tests.mock_run import invoke


@pytest.fixture
def raw(tmp_path):
    return folders(tmp_path / "raw", Atopic_Dermatitis=4, caries=3)


def build(raw, **settings):
    return build_cases(raw, raw.parent / "out", **{"min_per_class": 1} | settings)


def contents(folder):
    return {path: file_digest(path) for path in folder.rglob("*") if path.is_file()}


def test_each_planted_fault_is_rejected_with_its_reason_and_the_source_is_unchanged(raw):
    planted = raw / "Atopic_Dermatitis"
    save(picture(0).filter(ImageFilter.GaussianBlur(4)), planted / "blurred.jpg")
    save(picture(1).resize((40, 30)), planted / "tiny.jpg")
    save(picture(2).resize((150, 112)), planted / "0-resized.jpg")
    save(ImageOps.mirror(picture(3)), planted / "mirrored.jpg")
    shutil.copy(planted / "0.jpg", planted / "again.jpg")
    (planted / "cut.jpg").write_bytes((planted / "1.jpg").read_bytes()[:900])
    (planted / "page.jpg").write_text("<html>")
    (planted / "Thumbs.db").write_text("clutter")
    save(picture(4), planted / "tooth.png")
    save(picture(50), raw / "psoriasys" / "<script>.jpg")
    save(picture(51), raw / "=loose.jpg")
    before = contents(raw)
    summary, out = build(raw), raw.parent / "out"
    assert {name.rpartition("/")[2]: reason for name, reason in reasons(out).items()} == {
        **{"blurred.jpg": "blurred", "tiny.jpg": "small"},
        **dict.fromkeys(["0-resized.jpg", "mirrored.jpg", "again.jpg"], "duplicate"),
        **dict.fromkeys(["cut.jpg", "page.jpg"], "unreadable"),
        **dict.fromkeys(["tooth.png", "4.jpg"], "conflicting labels"),
        **dict.fromkeys(["<script>.jpg", "'=loose.jpg"], "unknown label"),
    }
    assert "did you mean 'psoriasis'?" in rejections(out)["psoriasys/<script>.jpg"]["detail"]
    assert rejections(out)["caries/4.jpg"]["detail"].endswith("tooth.png is labelled eczema")
    assert summary["diagnoses"] == {"eczema": 4, "caries": 2} and summary["photos"] == 17
    assert contents(raw) == before
    sheet = (out / "contact-sheet.html").read_text()
    assert "<script>" not in sheet and "&lt;script&gt;.jpg" in sheet
    assert sheet.count("data:image/jpeg") == 6 + 2 + 5 * 2
    for case in built(out).values():
        assert case.photo.name == f"photos/{case.photo.sha256}.jpg"
        assert case.id == f"c{case.photo.sha256[:12]}"


def test_a_review_is_taken_up_and_lasts_through_later_builds(raw):
    out = raw.parent / "out"
    save(picture(20, (60, 60)), raw / "caries" / "tiny.jpg")
    save(ImageOps.mirror(picture(5)), raw / "caries" / "mirrored.jpg")
    (raw / "caries" / "page.jpg").write_text("<html>")
    build(raw)
    words = dict.fromkeys(["caries/tiny.jpg", "caries/mirrored.jpg", "caries/page.jpg"], "Yes")
    decide(out, words | {"caries/4.jpg": "no"})
    for _ in range(2):
        assert build(raw)["rejected"] == {"review": 1, "unreadable": 1}
    cases = built(out)
    assert len(cases) == len(list((out / "photos").iterdir())) == 8
    assert cases["caries/5.jpg"].metadata["group"] == cases["caries/mirrored.jpg"].metadata["group"]
    assert cases["caries/5.jpg"].split == cases["caries/mirrored.jpg"].split
    decide(out, {"caries/tiny.jpg": "perhaps", "caries/gone.jpg": "yes"})
    with pytest.raises(InputError, match=r"(?s)keep is 'perhaps'.*no photo 'caries/gone.jpg'"):
        build(raw)


def test_copies_of_a_test_set_are_found_and_excluded_whatever_was_pardoned_before(raw, tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    save(picture(20, (60, 60)), raw / "caries" / "tiny.jpg")
    for name, seed in {"a": 0, "b": 5, "c": 20}.items():
        save(ImageOps.mirror(picture(seed, (200, 150))), other / f"{name}.jpg")
    (other / "cases.csv").write_text("image,split\na.jpg,test\nb.jpg,train\nc.jpg,test\n")
    build(raw)
    done = invoke("cases", "check", out, "--against", other, "--against-split", "test", "--json")
    (found,) = json.loads(done.stdout)["copies"]
    assert done.returncode == 1 and found["id"] == built(out)["Atopic_Dermatitis/0.jpg"].id
    assert found["of"] == f"photo a.jpg of {other}"
    decide(out, {"caries/tiny.jpg": "yes"})
    for _ in range(2):
        assert build(raw, exclude=other)["rejected"] == {"excluded": 3}
    assert check_cases(out, against=other)["copies"] == []
    with pytest.raises(InputError, match="no photos in the split 'dev2'"):
        build(raw, exclude=other, exclude_split="dev2")


def test_a_store_inside_its_source_is_not_read_again_and_no_input_is_overwritten(raw):
    out = raw / "caries" / "store"
    for _ in range(2):
        assert build_cases(raw, out, min_per_class=1)["photos"] == 7
    for source, into, settings in [(raw, raw, {}), (out, out, {}), (raw, out, {"exclude": out})]:
        with pytest.raises(InputError, match="which the build reads"):
            build_cases(source, into, **settings)
    with pytest.raises(InputError, match="neither empty nor an earlier build"):
        build_cases(raw, raw / "caries")


def test_real_photos_pass_as_sharp_at_any_size_until_they_are_blurred(test_data):
    photos = [case.photo for case in open_cases(test_data / "photos", split="all").cases]
    assert min(sharpness(photo.load()) for photo in photos) > 0.4
    some = [photo.load() for photo in photos[::20]]
    for pixels in some:
        large = pixels.resize((pixels.width * 3, pixels.height * 3))
        assert sharpness(large) == pytest.approx(sharpness(pixels), rel=0.05)
        assert sharpness(pixels.filter(ImageFilter.GaussianBlur(max(pixels.size) / 50))) < 0.4


def test_a_yes_covers_only_the_reasons_that_were_seen(raw):
    save(picture(5).resize((60, 60)), raw / "caries" / "tiny.jpg")
    assert build(raw)["rejected"] == {"small": 1}
    decide(raw.parent / "out", {"caries/tiny.jpg": "yes"})
    assert build(raw, min_sharpness=0)["rejected"] == {"duplicate": 1}
    decide(raw.parent / "out", {"caries/tiny.jpg": "yes"})
    for _ in range(2):
        assert build(raw, min_sharpness=0)["rejected"] == {}


def test_a_rebuild_with_forgotten_settings_leaves_the_store_alone(raw):
    build(raw, exclude=["starter"])
    before = built(raw.parent / "out")
    with pytest.raises(InputError, match="without the photos of starter"):
        build(raw)
    with pytest.raises(InputError, match="no case is left"):
        build(raw, exclude=["starter"], min_per_class=64)
    assert built(raw.parent / "out") == before
