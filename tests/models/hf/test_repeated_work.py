"""What neither mmbench nor a server's prefix cache should have to do twice."""

import base64
import io
import json
from collections import defaultdict
from itertools import pairwise

import pytest
from PIL import Image

from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.models import types
from tests.mock_run import CASES, photos_of, text_of
from tests.mock_server import MockServer
from tests.models.support import call, red, request


@pytest.fixture
def encodings(monkeypatch):
    """The size of each picture that is saved from now on."""
    sizes, save = [], Image.Image.save
    types._data_url.cache_clear()
    monkeypatch.setattr(
        Image.Image, "save", lambda self, *a, **k: sizes.append(self.size) or save(self, *a, **k)
    )
    return sizes


@pytest.mark.parametrize("ending", ["cap at the doctor", "cap at the patient", "patient leaves"])
@pytest.mark.parametrize("variant", ThreeMDBench.variants)
def test_each_request_of_a_talk_begins_with_the_one_before(clinic, variant, ending):
    settings = {"max_utterances": 6 if ending == "cap at the doctor" else 7}
    if ending != "patient leaves":
        clinic.players["patient"] = lambda body: " Nine days, café.\n"
    if ThreeMDBench.variants[variant].cues:
        settings["cues"] = clinic.folder / "cues.csv"
        rows = [f"{case[0]},acne;eczema;caries" for case in CASES]
        settings["cues"].write_text("\n".join(["id,cues", *rows]))
    assert clinic.run(variants=[variant], assessor="none", **settings)

    talks = defaultdict(list)
    for received in clinic.server.requests:
        [place] = [place for *_, place, _ in CASES if f"My {place}" in text_of(received.body)]
        talks[received.body["model"], place].append(received.raw)
    pairs = [pair for talk in talks.values() for pair in pairwise(talk)]
    assert len(pairs) >= len(CASES)
    for earlier, later in pairs:
        assert messages_in(later).startswith(messages_in(earlier)[:-1] + b",")


def messages_in(raw):
    """The bytes of a request's list of messages, as they were sent."""
    text = raw.decode().partition('"messages":')[2]
    return text[: json.JSONDecoder().raw_decode(text)[1]].encode()


def test_a_photo_is_encoded_once_for_all_turns_arms_temperaments_and_the_judge(clinic, encodings):
    assert clinic.run(variants=["dialogue-image", "rationale", "image-basic"], temperament="all")
    doctors, judges = (
        [url for body in clinic.sent(name) for url in photos_of(body)]
        for name in ("doctor", "judge")
    )
    assert len(doctors) > 100
    assert set(doctors) == set(judges)
    assert len(set(doctors)) == len(encodings) - 1 == len(CASES)  # and the check of the assessor


def test_each_size_is_encoded_once(encodings):
    limits = [{"image_size": 100}, {}, {"image_size": 100}, {"image_size": 400}]
    limits += [{"image_size": 100, "image_width": 20}]
    with MockServer(lambda body: "Hi") as server:
        for each in limits:
            call(server.url, request(picture=red(200, 400)), **each)
    urls = [url for received in server.requests for url in photos_of(received.body)]
    sizes = [Image.open(io.BytesIO(base64.b64decode(u.partition(",")[2]))).size for u in urls]
    assert sizes == [(50, 100), (200, 400), (50, 100), (200, 400), (20, 40)]
    assert encodings == [(50, 100), (200, 400), (20, 40)]
