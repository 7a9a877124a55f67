"""Whole runs on small real models."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import mmbench
from mmbench.errors import InputError
from mmbench.runs.storage.read import read_run
from tests.mock_run import CRITERIA, cli

pytestmark = pytest.mark.real_model

VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEXT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def snapshot(name):
    from huggingface_hub import snapshot_download

    return snapshot_download(
        name, allow_patterns=["*.json", "*.txt", "*.safetensors"], ignore_patterns=["*/*"]
    )


def test_what_was_fetched_runs_offline_from_store_to_report(tmp_path):
    experiment = tmp_path / "e.toml"
    experiment.write_text(f"""
        cases = "starter"
        limit = 1
        max_utterances = 4
        doctors = ["brief"]
        patient = "scripted"
        assessor = "judge"
        [models.brief]
        model = "hf:{VISION}"
        max_tokens = 32
        processor = {{ do_image_splitting = false }}
        [models.judge]
        model = "hf:{VISION}"
        processor = {{ do_image_splitting = false }}
    """)
    fetched = cli("fetch", experiment)
    assert VISION in fetched.stdout and "MiniLM" in fetched.stdout
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    done = cli("run", experiment, "--out", tmp_path / "run", "--json", env=offline)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    [arm] = report["arms"]
    assert report["synthetic"] and arm["not_measured"] == 0
    assert all(arm["mini_cex"][name] in {0, 1, 2} for name in CRITERIA)
    assert arm["filed"]["outside_list"] == {} and arm["filed"]["answered"] == 1
    revision = report["runs"][0]["settings"]["arms"]["brief"]["doctor"]["revision"]
    assert f"{VISION} at {revision}" in fetched.stdout


def test_a_real_patient_talks_and_other_local_weights_are_refused(clinic):
    weights = Path(shutil.copytree(snapshot(TEXT), clinic.folder / "weights"))
    models = {"local": {"model": f"hf:{weights}", "max_tokens": 12}}
    settings = {"patient": "local", "models": models, "limit": 1, "max_utterances": 4}
    assert clinic.run(**settings)
    assert [turn["speaker"] for turn in clinic.rows()[0]["turns"]] == ["patient", "doctor"] * 2
    with (weights / "model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1\2\3\4")
    with pytest.raises(InputError, match="patient revision"):
        clinic.run(**settings)


@pytest.fixture
def transformers_serve(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    model = snapshot(TEXT)
    serve = [Path(sys.executable).with_name("transformers"), "serve", "--device", "cpu"]
    with (tmp_path / "serve.log").open("w") as log:
        server = subprocess.Popen(
            [*serve, "--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)],
            stdout=log,
            stderr=log,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
        )
    try:
        for _ in range(360):
            assert server.poll() is None, (tmp_path / "serve.log").read_text()
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"openai:{model}@http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def test_a_consultation_completes_through_transformers_serve(transformers_serve, tmp_path):
    assert mmbench.run(
        out=tmp_path / "run",
        cases="starter",
        limit=1,
        variants=["dialogue"],
        max_utterances=4,
        doctors=["served"],
        patient="served",
        assessor="none",
        models={"served": {"model": transformers_serve, "max_tokens": 16}},
    ).ok
    run = read_run(tmp_path / "run")
    [record] = run.records
    assert (record.ending, len(record.consultation.turns)) == ("cap", 4)
    assert record.consultation.conclusion is not None
    spent = run.tokens["served/dialogue"]
    assert spent["doctor"]["input"] > 400 and 0 < spent["patient"]["output"] <= 16
