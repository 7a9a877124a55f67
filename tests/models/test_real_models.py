import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from mmbench.errors import InputError
from mmbench.models.backends import fetch_model, identify
from mmbench.models.settings import ModelSettings
from tests.mock_server import MockServer
from tests.models.support import SCHEMA, ask, load, opened, red, request

pytestmark = pytest.mark.real_model

TEXT = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
CAPITAL = "What is the capital of France?"


def test_a_vision_model_sees_the_picture_and_follows_a_schema():
    with opened(VISION, processor={"do_image_splitting": False}) as model:
        asked = request("<image> <end_of_utterance>", system="Be kind.", picture=red(900, 600))
        tokens = model.prompter.encode(asked.messages)["input_ids"][0]
        prompt = model.prompter.tokenizer.decode(tokens)
        assert (prompt.count("<image>"), prompt.count("<end_of_utterance>")) == (64, 2)
        assert "System: Be kind." in prompt

        question = "What colour is this image?"
        assert "red" in ask(model, question, picture=red()).text.lower()
        reply = ask(model, "Is the sky blue? <image>", schema=SCHEMA, max_tokens=24)
        assert (list(json.loads(reply.text)), reply.stop) == (["colour", "sure"], "end")

        with pytest.raises(InputError, match="did you mean 'do_image_splitting'"):
            load(VISION, processor={"do_image_spliting": False})


def test_an_adapter_is_applied_or_refused(tmp_path):
    torch.manual_seed(0)
    path = ModelSettings(model=TEXT).target
    lora = LoraConfig(r=2, lora_alpha=8, target_modules=["v_proj"], init_lora_weights=False)
    tuned = get_peft_model(AutoModelForCausalLM.from_pretrained(path, dtype="float32"), lora)
    tuned.save_pretrained(tmp_path)

    with opened(TEXT) as base, opened(TEXT, adapter=str(tmp_path)) as adapted:
        plain, changed = ask(base, CAPITAL).text, ask(adapted, CAPITAL).text
        inputs = base.prompter.encode(request(CAPITAL).messages)
        tokens = tuned.generate(**inputs, max_new_tokens=8)[0, inputs["input_ids"].shape[1] :]
        assert changed == base.prompter.decode(tokens.tolist()).strip() != plain
        assert plain == "The capital of France is Paris."

    file = tmp_path / "adapter_model.safetensors"
    good = {key: value.clone() for key, value in load_file(file).items()}
    first = next(iter(good))
    for faulty in (
        {key.replace("layers", "blocks"): value for key, value in good.items()},
        {key: value for key, value in good.items() if key != first},
        good | {first.replace("v_proj", "q_proj"): good[first].clone()},
        good | {first: torch.zeros(2, 5)},
    ):
        save_file(faulty, file)
        with pytest.raises(InputError, match="does not match its base"):
            load(TEXT, adapter=str(tmp_path))
    with pytest.raises(InputError, match="is an adapter"):
        load(f"hf:{tmp_path}")


OFFLINE = """
import asyncio, sys
from mmbench.models.backends import load_embedder
from tests.models.support import *
with opened(sys.argv[1]) as model:
    print(ask(model, sys.argv[3]).text)
settings = ModelSettings(model=sys.argv[2])
print(asyncio.run(load_embedder(settings, identify(settings)).embed(["rash"])).shape)
"""


@pytest.mark.parametrize("offline_flag", ["0", "1"])
def test_fetched_models_load_quietly_without_a_network(offline_flag):
    for spec in (TEXT, EMBEDDER):
        settings = ModelSettings(model=spec)
        fetch_model(settings, identify(settings))
    with MockServer(lambda body: "") as dead_hub:
        pass
    result = subprocess.run(
        [sys.executable, "-c", OFFLINE, TEXT, EMBEDDER, CAPITAL],
        env=os.environ | {"HF_ENDPOINT": dead_hub.url, "HF_HUB_OFFLINE": offline_flag},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert (result.stderr, result.stdout) == ("", "The capital of France is Paris.\n(1, 384)\n")
