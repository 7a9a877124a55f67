import json
import os
import shutil
import signal
import socket
import threading

import pytest

import mmbench
from mmbench.errors import InputError, StoppedError
from mmbench.models.settings import ModelSettings, NamedModel
from mmbench.runs.engine.model_pool import ModelSlot
from mmbench.runs.ray.cluster import place, share_of
from mmbench.runs.storage.read import read_calls
from mmbench.runs.storage.role_keys import EMBEDDER
from tests.benchmarks.test_plug_ins import EXAMPLE
from tests.mock_run import cli, doctor, photos_of
from tests.mock_server import error
from tests.ray_head import ray_head
from tests.runs.test_rubrics import EXAMPLE as POINTS
from tests.runs.test_rubrics import RUBRIC, with_criteria

# Its words follow from the call's seed and the pixels. It logs who loaded it and who was asked.
SEEDED = """
import asyncio, json, os
from pathlib import Path

class Seeded:
    def __init__(self):
        self.log("load")

    def log(self, what):
        with Path(LOG).open("a") as file:
            print(os.getpid(), what, file=file)

    async def generate(self, request):
        self.log(request.seed)
        while Path(LOG).read_text().count("load") < WORKERS:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.05)
        if request.schema:
            return json.dumps({"diagnoses": [["eczema", "caries"][request.seed % 2]]})
        seen = next(m.picture.digest for m in request.messages if m.picture)
        return f"Is it {request.seed} or {seen}?"
"""


@pytest.fixture(scope="module")
def address():
    with ray_head() as found:
        yield found


def seeded_run(clinic, name, workers, *flags):
    """Returns the log. The module lies only in the driver's folder."""
    log = clinic.folder / f"{name}.log"
    (clinic.folder / "seeded.py").write_text(f"LOG, WORKERS = {str(log)!r}, {workers}\n{SEEDED}")
    done = cli(
        *("run", "--out", name, "--cases", clinic.store, "--doctor", "py:seeded:Seeded", "--json"),
        *("--patient", clinic.spec("patient"), "--assessor", clinic.spec("judge")),
        *("--embedder", "none", "--temperament", "all", "--max-utterances", 6, *flags),
        cwd=clinic.folder,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["arms"][0]["not_measured"] == 0
    return [line.split() for line in log.read_text().splitlines()], done.stderr


@pytest.mark.slow
def test_two_workers_give_the_local_consultations_even_if_one_is_killed(clinic, address):
    alone, _ = seeded_run(clinic, "local", 1)
    spread = ("--ray", address, "--workers", 2, "--concurrency", 2)
    shared, _ = seeded_run(clinic, "spread", 2, *spread)
    assert clinic.rows(clinic.folder / "spread") == clinic.rows(clinic.folder / "local")
    assert sum(what == "load" for _, what in shared) == 2
    assert len({pid for pid, what in shared if what != "load"}) == 2
    assert len(shared) == len(alone) + 1

    answer, calls, once = clinic.players["patient"], iter(range(10_000)), threading.Lock()

    def kill_a_worker(body):
        with once:
            if next(calls) == 9:
                first = (clinic.folder / "killed.log").read_text().split()[0]
                os.kill(int(first), signal.SIGKILL)
        return answer(body)

    clinic.players["patient"] = kill_a_worker
    after, told = seeded_run(clinic, "killed", 2, *spread)
    assert "A Ray worker was lost" in told
    assert clinic.rows(clinic.folder / "killed") == clinic.rows(clinic.folder / "local")
    stored = [len(list(read_calls(clinic.folder / name))) for name in ("local", "killed")]
    assert stored[0] == stored[1]
    paid_again = sum(what != "load" for _, what in after) - (len(alone) - 1)
    assert 0 <= paid_again <= 2  # the dead worker's calls in flight


@pytest.mark.slow
def test_a_worker_stops_the_run_for_a_cause_and_later_gets_the_paid_replies(clinic, address):
    prompts = clinic.folder / "prompts"
    prompts.mkdir()
    (prompts / "patient_start.jinja").write_text("Good morning from my own prompt.")
    spread = {"ray": address, "concurrency": 1, "prompts": prompts}
    clinic.players["doctor"] = lambda body: (
        error(401, "bad key") if len(clinic.sent("doctor")) > 4 else doctor(body)
    )
    with pytest.raises(StoppedError, match="bad key"):
        clinic.run(**spread)
    clinic.players["doctor"] = doctor
    assert clinic.run(**spread)
    assert len(clinic.sent("doctor")) == 12 + 1
    assert all(photos_of(body) for body in clinic.sent("doctor"))
    assert "my own prompt" in json.dumps(clinic.sent("patient")[0])

    moved = shutil.move(clinic.store, clinic.folder / "moved")
    second = f"second={clinic.spec('judge')}"
    assert mmbench.assess(clinic.out, assessor=second, cases=moved, embedder="none", ray=address).ok
    assert clinic.arm(assessor="second")["told"] == clinic.arm()["told"]


@pytest.mark.slow
@pytest.mark.parametrize("photo", ["swapped", "py:mirror:mirror"])
def test_a_worker_shows_the_same_treated_photo(clinic, address, photo):
    (clinic.folder / "mirror.py").write_text(
        "def mirror(image, random):\n    return image.rotate(random.uniform(10, 80))\n"
    )
    for name, flags in {"local": (), "spread": ("--ray", address)}.items():
        seeded_run(clinic, name, 1, "--photo", photo, "--limit", 1, *flags)
    assert clinic.rows(clinic.folder / "spread") == clinic.rows(clinic.folder / "local")


@pytest.mark.slow
def test_a_worker_rates_an_added_rubric_and_a_cases_criteria(clinic, address):
    with_criteria(clinic, *[POINTS] * 4)
    (rubric := clinic.folder / "manner.toml").write_text(RUBRIC.replace("topic", "note"))
    assert clinic.run(rubrics=rubric, ray=address, workers=1)
    arm = clinic.arm()
    assert (arm["manner"]["jargon"], arm["criteria"]["score"]) == (1.5, pytest.approx(1 / 12))


@pytest.mark.slow
def test_the_cost_limit_holds_across_workers(clinic, address):
    models = {
        name: {"model": clinic.spec(name), "prices": {"input": 1e6, "output": 0}}
        for name in ("doctor", "patient")
    }
    settings = {"doctors": ["doctor"], "patient": "patient", "assessor": "none", "models": models}
    with pytest.raises(StoppedError, match="--max-cost"):
        clinic.run(**settings, ray=address, concurrency=2, max_cost=1)
    assert len(clinic.server.requests) == len(list(read_calls(clinic.out))) <= 2


@pytest.mark.real_model
def test_a_worker_loads_a_real_model(clinic, address):
    small = {"model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 4}
    settings = {"patient": "small", "models": {"small": small}, "limit": 1, "max_utterances": 3}
    clinic.run(**settings, ray=address)
    clinic.run(**settings, out=clinic.folder / "local")
    assert clinic.rows() == clinic.rows(clinic.folder / "local")
    assert clinic.rows()[0]["turns"][2]["text"]


def test_a_cluster_that_is_not_there_is_named(clinic):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StoppedError, match="cannot reach Ray"):
            clinic.run(ray=f"127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(InputError, match="HOST:PORT"):
        clinic.run(ray="my-cluster")
    with pytest.raises(InputError, match="--ray ADDRESS"):
        clinic.run(workers=2)


def part(model, role="doctor", **settings):
    return ModelSlot(NamedModel("name", ModelSettings(model=model, **settings)), {}, role)


GPU_NODES = [{"CPU": 32, "GPU": 4}, {"CPU": 32, "GPU": 4}, {"CPU": 8}]


@pytest.mark.parametrize(
    ("parts", "nodes", "chosen", "expected"),
    [
        ([part("hf:a"), part("hf:b", "patient")], GPU_NODES, None, (8, 1, 1)),
        ([part("hf:a", gpus=2), part("hf:a", "patient")], GPU_NODES, None, (4, 1, 2)),
        ([part("hf:a", gpus=1.5), part("hf:b", "patient")], GPU_NODES, None, (2, 1, 3)),
        ([part("hf:a", gpus=0.5)], GPU_NODES, None, (16, 1, 0.5)),
        ([part("openai:a"), part("hf:e", EMBEDDER)], GPU_NODES, None, (3, 8, 0)),
        ([part("openai:a")], GPU_NODES, 5, (5, 1, 0)),
        ([part("py:mine:Doctor", gpus=1)], GPU_NODES, None, (8, 1, 1)),
        ([part("hf:a")], [{"CPU": 8}], 2, (2, 4, 0)),
    ],
)
def test_workers_ask_for_what_their_models_need(parts, nodes, chosen, expected):
    assert place(parts, nodes, chosen) == expected


def test_a_model_too_large_for_any_node_is_refused():
    with pytest.raises(InputError, match="8 GPUs"):
        place([part("hf:a", gpus=8)], GPU_NODES, None)


def test_workers_that_do_not_fit_are_announced(caplog):
    assert place([part("hf:a", gpus=8)], GPU_NODES, 1) == (1, 1, 8)
    assert "room for 0 of 1 workers" in caplog.text


def test_workers_call_the_drivers_server_and_not_their_own_default(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    sent = share_of(part("openai:a", concurrency=9, requests_per_minute=100), 4).model.settings
    assert (sent.base_url, sent.api_key_env) == ("http://127.0.0.1:9/v1", "OPENAI_API_KEY")
    assert (sent.concurrency, sent.requests_per_minute) == (2, 25)


@pytest.mark.slow
def test_workers_play_a_py_benchmark_with_its_own_prompt(clinic, address):
    shutil.copytree(EXAMPLE / "mmbench_quick", clinic.folder / "quick")
    flags = "--benchmark", "py:quick:Quick", "--ray", address, "--workers", 1, "--limit", 1
    done = cli(*clinic.flags(), *flags, cwd=clinic.folder)
    assert done.returncode == 0, done.stderr
    assert "busy online clinic" in str(clinic.sent("doctor")[0])
