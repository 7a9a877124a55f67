"""The built-in photo treatments, their seeds, and the donors of swapped photos."""

import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from mmbench.cases import treatments
from mmbench.cases.case import Case
from mmbench.cases.photos import spool
from mmbench.cases.treatments import load_treatment, treated
from mmbench.diagnoses.diagnosis_list import Diagnosis, DiagnosisList
from mmbench.errors import InputError
from mmbench.runs.planning.donors import choose_donors

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (120, 160, 3), dtype=np.uint8))
LIST = DiagnosisList(
    [Diagnosis("acne", "skin"), Diagnosis("eczema", "skin"), Diagnosis("caries", "teeth")]
)


def case(name, truth, content=None, **metadata):
    photo = spool(content or name.encode(), name)
    return Case(name, "It itches.", (), (truth,), photo, metadata=metadata)


@pytest.mark.parametrize(
    ("mild", "strong"),
    [("blur:0.5", "blur"), ("dark:2", "dark"), ("jpeg:90", "jpeg"), ("small:120", "small")],
)
def test_the_strength_sets_how_much_is_lost_and_the_size_stays(mild, strong):
    def loss(spec):
        result = load_treatment(spec)(NOISE.copy(), random.Random(0))
        assert result.size == NOISE.size
        return np.abs(np.asarray(result, dtype=float) - np.asarray(NOISE)).mean()

    assert 0 < loss(mild) < loss(strong)


def test_the_picture_depends_on_the_seed_and_the_case_alone(tmp_path, monkeypatch):
    def shade(image, generator):
        return Image.new("L", (2, 2), generator.randrange(256))

    monkeypatch.setattr(treatments, "load_treatment", lambda _: shade)
    NOISE.save(tmp_path / "a.png")
    one = case("a", "acne", (tmp_path / "a.png").read_bytes())
    first, again, *others = (
        treated(each, "shade", seed).photo.load().getpixel((0, 0))
        for each, seed in [(one, 0), (one, 0), (one, 1), (replace(one, id="b"), 0)]
    )
    assert first == again
    assert first not in others
    assert len(first) == 3


def test_treatments_load_no_torch():
    code = (
        "import sys; from PIL import Image; from mmbench.cases import treatments as t\n"
        "for n in t.TREATMENTS.built_in: t.load_treatment(n)(Image.new('RGB', (9, 9)), None)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(8))
def test_a_donor_is_another_patient_with_another_diagnosis_of_the_category(seed):
    store = [
        case("a", "acne", group="1"),
        case("same-diagnosis", "acne"),
        case("same-patient", "eczema", group="1"),
        case("same-photo", "eczema", b"a"),
        case("fit", "eczema", group="2"),
        case("tooth", "caries"),
    ]
    donors = choose_donors(store, store, LIST, seed)
    assert donors["a"].case_id == "fit"
    assert donors["tooth"].diagnoses != ("caries",)
    assert choose_donors(store[-1:], store[::-1], LIST, seed) == {"tooth": donors["tooth"]}


def test_a_store_of_one_diagnosis_cannot_be_swapped():
    store = [case("a", "acne"), case("b", "acne")]
    with pytest.raises(InputError, match="case a cannot be swapped"):
        choose_donors(store, store, LIST, 0)
