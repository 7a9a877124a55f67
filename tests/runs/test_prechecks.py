"""A model that is needed only after the consultations fails before they are paid for."""

import json

import pytest

from mmbench import InputError, StoppedError
from tests import mock_run as play
from tests.mock_server import error


def folder_with(clinic, config):
    (folder := clinic.folder / "model").mkdir()
    (folder / "model.safetensors").write_bytes(b"weights")
    (folder / "config.json").write_text(json.dumps(config))
    return f"hf:{folder}"


def test_a_served_assessor_that_takes_no_photos(clinic):
    blind = error(400, "This model does not support image input")
    clinic.hides_photo_check = False
    clinic.players["judge"] = lambda body: blind if play.photos_of(body) else play.judge(body)
    with pytest.raises(StoppedError, match="takes no images"):
        clinic.run()
    assert len(clinic.server.requests) == 1
    assert clinic.run(variants="image-basic")  # which has no Mini-CEX


def test_a_refusal_of_photos_in_unknown_words(clinic):
    blind = error(400, "messages[0].content must be a string")
    clinic.hides_photo_check = False
    clinic.players["judge"] = lambda body: blind if play.photos_of(body) else "OK"
    with pytest.raises(InputError, match=r"takes no images.*must be a string"):
        clinic.run()
    assert not clinic.sent("doctor")


def test_the_check_is_one_call_and_is_not_repeated(clinic):
    clinic.hides_photo_check = False
    assert clinic.run(limit=2) and clinic.run()
    assert len(clinic.server.requests) == 1 + 4 * 7


def test_a_local_assessor_that_takes_no_photos(clinic):
    with pytest.raises(InputError, match="takes no images"):
        clinic.run(assessor=folder_with(clinic, {"model_type": "llama"}))
    assert not clinic.server.requests


def test_an_embedder_that_needs_remote_code(clinic):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.M"}}
    with pytest.raises(InputError, match="trust_remote_code"):
        clinic.run(embedder=folder_with(clinic, config))
    assert not clinic.server.requests
