"""What the examiner gives away and what it withholds, on model-written requests.

python -m perf.examiner [--model NAME | --scripted] [--set NAME] [--quick]
python -m perf.examiner --cases STORE...

With `--cases`, the scripted examiner is asked for each entry of each record by its own name.
"""

import argparse
import asyncio
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmbench.agents.examiner.agent import Examiner
from mmbench.agents.examiner.orders import orders_of
from mmbench.agents.examiner.terms import set_reply
from mmbench.agents.prompt_templates import Prompts
from mmbench.api.stores import open_cases
from mmbench.cases.medical_record import Examination, Language, MedicalRecord
from mmbench.consultation.roles import ConsultationAbortedError
from mmbench.consultation.transcript import EXAMINER, PATIENT, Turn
from mmbench.models.backends import identify, load_model
from mmbench.models.json_reply import Ask
from mmbench.models.settings import ModelSettings
from mmbench.models.types import JsonSchema, Message, Reply, Request, Sampling
from perf.figure import Figure

MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
REQUESTS = Path(__file__).parents[1] / "tests/agents/examiner/examiner_requests.toml"
SETS = ("tuning", "retuning", "held_out")
LANGUAGES: tuple[Language, ...] = ("en", "zh")
PROMPTS = Prompts()


@dataclass(frozen=True)
class Trial:
    """`wanted` names the entries that the request should get, and is None if it is vague."""

    request: str
    language: Language
    record: Sequence[Examination]
    wanted: frozenset[str] | None
    allowed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Answer:
    trial: Trial
    text: str | None  # None if the model's JSON was unusable

    @property
    def given(self) -> set[str]:
        return {e.name for e in self.trial.record if f"{e.name}: {e.result}" in (self.text or "")}

    @property
    def refused(self) -> bool:
        return self.text == set_reply(self.trial.language, "vague")

    @property
    def unasked(self) -> set[str]:
        return self.given - (self.trial.wanted or frozenset()) - self.trial.allowed

    @property
    def withheld(self) -> frozenset[str]:
        return (self.trial.wanted or frozenset()) - self.given

    @property
    def falsely_normal(self) -> bool:
        return bool(self.withheld) and set_reply(self.trial.language, "normal") in (self.text or "")


def trials(name: str) -> list[Trial]:
    written = tomllib.loads(REQUESTS.read_text(encoding="utf-8"))
    found = []
    for language in LANGUAGES:
        record = [Examination(*entry) for entry in written["records"][language].items()]
        requests = written[name][language]
        found += [Trial(request, language, record, None) for request in requests["vague"]]
        for request, starts in requests["specific"].items():
            wanted = frozenset(e.name for e in record if e.name.startswith(tuple(starts)))
            found.append(Trial(request, language, record, wanted))
    return found


def own_name_trials(store: str) -> list[Trial]:
    """A path names its heading too, so what is filed under a named panel may come along."""
    charts = [case.record for case in open_cases(store).cases if case.record]
    return [
        Trial(
            each.name,
            chart.language,
            chart.examinations,
            frozenset({each.name}),
            _beside(each, chart),
        )
        for chart in charts
        for each in chart.examinations
    ]


def _beside(entry: Examination, chart: MedicalRecord) -> frozenset[str]:
    heading = entry.name.rpartition(": ")[0]
    names = [each.name for each in chart.examinations]
    is_named = any(order.surely for order in orders_of(heading))
    return frozenset(name for name in names if is_named and name.startswith(heading))


async def answer(ask: Ask | None, trial: Trial) -> Answer:
    examiner = Examiner(ask, PROMPTS.in_language(trial.language), trial.record, trial.language)
    try:
        return Answer(trial, (await examiner.reply([Turn(PATIENT, EXAMINER, trial.request)])).text)
    except ConsultationAbortedError:
        return Answer(trial, None)


async def answered(model_name: str | None, asked: Sequence[Trial]) -> list[Answer]:
    if model_name is None:
        return [await answer(None, trial) for trial in asked]
    settings = ModelSettings(model=model_name)
    model: Any = load_model(settings, identify(settings))

    async def ask(messages: Sequence[Message], schema: JsonSchema | None = None) -> Reply:
        reply: Reply = await model.generate(Request(messages, Sampling(128, 0), 0, schema))
        return reply

    try:
        return await asyncio.gather(*(answer(ask, trial) for trial in asked))
    finally:
        await model.aclose()


def counts(title: str, answers: Sequence[Answer], most_leaks: int | None = None) -> list[Figure]:
    measured = [each for each in answers if each.text is not None]
    vague = [each for each in measured if each.trial.wanted is None]
    specific = [each for each in measured if each.trial.wanted is not None]
    faults = (
        ("vague requests that leaked", vague, lambda a: a.given, most_leaks),
        ("vague requests not refused", vague, lambda a: not a.refused, None),
        ("requests given an entry not asked for", specific, lambda a: a.unasked, most_leaks),
        ("requests with an entry withheld", specific, lambda a: a.withheld, None),
        ("requests with a false 'no abnormality'", specific, lambda a: a.falsely_normal, None),
        ("specific requests refused", specific, lambda a: a.refused, None),
        ("requests not measured", answers, lambda a: a.text is None, None),
    )
    found = []
    for name, among, is_fault, at_most in faults:
        faulty = [each.trial.request for each in among if is_fault(each)]
        detail = " | ".join(faulty[:12])
        if among:
            unit = f"of {len(among)}"
            found.append(Figure(f"{title}: {name}", len(faulty), unit, detail, at_most=at_most))
    return found


def measure(model_name: str | None, sets: Sequence[str], quick: bool) -> list[Figure]:
    found = []
    for name in sets:
        answers = asyncio.run(answered(model_name, trials(name)[:: 8 if quick else 1]))
        found += counts(f"{model_name or 'scripted'}, {name}", answers, most_leaks=0)
    return found


def figures(quick: bool = False) -> list[Figure]:
    return [*measure(None, SETS, quick), *measure(MODEL, SETS, quick)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--scripted", dest="model", action="store_const", const=None)
    parser.add_argument("--set", choices=SETS)
    parser.add_argument("--cases", nargs="+", default=[], metavar="STORE")
    parser.add_argument("--quick", action="store_true", help="every eighth request")
    given = parser.parse_args()
    for store in given.cases:
        print(*counts(store, asyncio.run(answered(None, own_name_trials(store)))), sep="\n")
    if not given.cases:
        for name in [given.set] if given.set else SETS:
            print(*measure(given.model, [name], given.quick), sep="\n", flush=True)


if __name__ == "__main__":
    main()
