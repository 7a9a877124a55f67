"""What is promised of a store holds where its cases arrive."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from mmbench.cases.photos import Photo
from mmbench.cnn.transforms import _square
from mmbench.errors import InvalidFileError
from mmbench.study.blinded_item import BlindedItem
from mmbench.study.design.create import DrawnResponse, create_study, raters_from
from mmbench.study.store import Design, Origin
from tests.mock_run import CASES, photos_of, write_store

RED, BLUE = (200, 30, 30), (30, 30, 200)


def test_a_faulty_store_is_refused_whole_before_any_call(clinic):
    wrong = [("id-007", "eczma", "sanguin", "knee", "")]
    write_store(clinic.store, CASES + wrong)
    (clinic.store / "snap-caries-3.jpg").unlink()
    with pytest.raises(InvalidFileError) as caught:
        clinic.run()
    assert caught.value.problems == [
        "row 5: photo 'snap-caries-3.jpg' is missing",
        "row 6: the id 'id-007' is already used in row 2",
        "row 6: unknown diagnosis 'eczma'; did you mean 'eczema'?",
        "row 6: unknown temperament 'sanguin'; did you mean 'sanguine'?",
    ]
    assert not clinic.server.requests


def test_doctor_cnn_and_rater_see_the_same_upright_photo(clinic, tmp_path):
    write_store(clinic.store, CASES[:1])
    path = clinic.store / "snap-eczema-0.jpg"
    lying = Image.new("RGB", (64, 32), BLUE)
    lying.paste(RED, (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6  # turned right, the red half is on top
    lying.convert("CMYK").save(path, exif=exif)
    photo = Photo(path, path.name)

    clinic.run()
    sent = base64.b64decode(photos_of(clinic.sent("doctor")[0])[0].partition(",")[2])
    shown = DrawnResponse(Origin(item="1", system="s"), BlindedItem(turns=()), [photo])
    design = Design(title="", rubric=None, seed=0)
    study = create_study(tmp_path / "study", design, [[shown]], raters_from(["a"]))
    [rated] = study.photos("a", study.work("a")[0].code)

    for seen in (Image.open(io.BytesIO(sent)), _square(photo, 32), Image.open(io.BytesIO(rated))):
        assert seen.mode == "RGB"
        corners = np.asarray(seen, int)[[0, 0, -1, -1], [0, -1, 0, -1]]
        assert np.abs(corners - [RED, RED, BLUE, BLUE]).max() < 15
