"""Consultations with a local model, beside a plain loop in the paper's manner.

python -m perf.local [--model HUB_ID_OR_FOLDER] [--baseline N] [--quick]

A whole run comes first. The plain loop then answers the very requests of some of its dialogues,
one at a time, with `generate` on the whole history and exactly as many tokens.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from transformers import BatchFeature

from mmbench.models.backends import identify, load_model
from mmbench.models.hf.model import LocalModel
from mmbench.models.settings import ModelSettings
from mmbench.models.types import Message, Picture, Reply, Request, Sampling
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.run import run_experiment
from perf.figure import Figure

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
Dialogue = list[tuple[Request, Reply]]
ANSWERS = [
    "It started about three weeks ago and has slowly spread since then.",
    "It itches, mostly at night.",
    "No, I have had no fever, and nobody at home has anything like it.",
    "I tried a cream from the pharmacy, but it did not help much.",
    "I take no medicines, and I know of no allergies.",
    "What do you think it is, and what should I do about it?",
]


class Patient:
    """Costs no time and never leaves, so that every doctor gets all its turns."""

    async def generate(self, request: Request) -> Reply:
        return Reply(ANSWERS[(request.seed + len(request.messages)) % len(ANSWERS)])


@dataclass
class Watch:
    """Notes a run's calls, and the seconds that each kind of pass through the network takes."""

    dialogues: dict[int, Dialogue] = field(default_factory=dict)
    passes: Counter[str] = field(default_factory=Counter)
    first_call: float = 0
    last_reply: float = 0
    _pass_began: float = 0

    async def call(self, generate: Any, model: LocalModel, request: Request) -> Reply:
        if not self.first_call:
            model.weights.network.register_forward_pre_hook(self._before)
            model.weights.network.register_forward_hook(self._after, with_kwargs=True)
            self.first_call = now()
        reply: Reply = await generate(model, request)
        self.dialogues.setdefault(id(request.messages[1].picture), []).append((request, reply))
        self.last_reply = time.perf_counter()
        return reply

    def _before(self, *_: Any) -> None:
        self._pass_began = now()

    def _after(self, _: Any, __: Any, inputs: dict[str, Any], ___: Any) -> None:
        kind = "writing" if inputs["input_ids"].shape[1] == 1 else "reading later turns"
        if inputs.get("pixel_values") is not None:
            kind = "reading photos and openings"
        self.passes[kind] += now() - self._pass_began


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def figures(
    quick: bool = False, model: str = MODEL, baseline: int = 3, consultations: int = 16
) -> list[Figure]:
    turns, tokens = 7, 64
    if quick:
        consultations, baseline, turns, tokens = 4, 1, 2, 16
    options = {"do_image_splitting": False} if "smolvlm" in model.lower() else {}
    settings = ModelSettings(model=f"hf:{model}", max_tokens=tokens, processor=options)
    # Held open, so that neither side's time includes loading.
    held = load_model(settings, identify(settings))
    assert isinstance(held, LocalModel)
    try:
        with patch.object(held.weights.batcher.cache, "budget", 0):
            asyncio.run(held.generate(_warm_up()))
        plain_loop(held, [(_warm_up(), Reply("", output_tokens=4))])
        watch = Watch()
        whole = whole_run(settings, consultations, turns, watch)
        dialogues, passes = list(watch.dialogues.values()), watch.passes.copy()
        spoken = [sum(request.schema is None for request, _ in each) for each in dialogues]
        if spoken != [turns] * consultations:
            raise SystemExit(f"each consultation should have {turns} turns, but they had {spoken}")
        mean = statistics.mean(map(_written, dialogues))
        typical = sorted(dialogues, key=lambda each: abs(_written(each) - mean))[:baseline]
        plain = [plain_loop(held, each) for each in typical]
        device = f"{held.weights.network.device.type}, {held.weights.network.dtype}"
    finally:
        asyncio.run(held.aclose())
    return [
        Figure(
            f"{consultations} local consultations of {turns} turns against the plain loop",
            statistics.mean(plain) / (whole / consultations),
            "times as fast",
            f"{whole / consultations:.2f} s a dialogue ({whole:.1f} s in all, {mean:.0f} tokens "
            f"written in each) against {statistics.mean(plain):.2f} s ({len(plain)} dialogues, "
            f"{min(plain):.1f} to {max(plain):.1f} s, {statistics.mean(map(_written, typical)):.0f}"
            f" tokens); {device}, {torch.get_num_threads()} threads",
            at_least=None if quick else 4,
        ),
        Figure(
            "Time inside the network's forward passes",
            100 * sum(passes.values()) / whole,
            "% of the run",
            ", ".join(f"{kind} {seconds:.1f} s" for kind, seconds in passes.most_common())
            + f"; {whole - watch.last_reply + watch.first_call:.1f} s lie outside the calls",
        ),
    ]


def whole_run(settings: ModelSettings, consultations: int, turns: int, watch: Watch) -> float:
    """Seconds for the whole run, from reading the cases to closing its store."""
    photos = Path(os.environ.get("MMBENCH_TEST_DATA", "")) / "photos"
    real = (photos / "cases.csv").is_file()
    generate = LocalModel.generate
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(LocalModel, "generate", lambda *call: watch.call(generate, *call)),
    ):
        began = now()
        experiment = load_experiment(
            cases=photos if real else "starter",
            split="all",
            limit=consultations,
            concurrency=consultations,
            max_utterances=2 * turns,
            models={"doctor": settings},
            doctors=["doctor"],
            patient="py:perf.local:Patient",
            assessor="none",
        )
        run_experiment(experiment, Path(folder) / "run")
        return now() - began


@torch.inference_mode()
def plain_loop(model: LocalModel, dialogue: Dialogue) -> float:
    network, began = model.weights.network, now()
    for request, reply in dialogue:
        inputs, sampling = model.prompter.encode(request.messages), request.sampling
        output = network.generate(
            **BatchFeature(dict(inputs)).to(network.device, dtype=network.dtype),
            max_new_tokens=reply.output_tokens,
            do_sample=True,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
        )
        written = output[0, inputs["input_ids"].shape[1] :].tolist()
        assert len(written) == reply.output_tokens  # no token is set to end a reply
        model.prompter.decode(written)
    return now() - began


def _warm_up() -> Request:
    photo = Picture(Image.effect_noise((256, 256), 64).convert("RGB"))
    return Request([Message("user", "Hello", photo)], Sampling(4, 0.6, 0.9), seed=0)


def _written(dialogue: Sequence[tuple[Request, Reply]]) -> int:
    return sum(reply.output_tokens or 0 for _, reply in dialogue)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a vision model's hub id or folder")
    parser.add_argument("--consultations", type=int, default=16, help="all run at once")
    parser.add_argument("--baseline", type=int, default=3, help="dialogues for the plain loop")
    parser.add_argument("--quick", action="store_true")
    print(*figures(**vars(parser.parse_args())), sep="\n")
