"""How often the scripted patient gives the fact that a real doctor's turn asks for, and no other.

python -m perf.patient [--quick]

The turns are CRAFT-MD's, and the facts are MediQ's for the same cases. Even case numbers are for
tuning, and odd ones are held out. `patient_labels.csv` points to a seeded sample of each part, and
is model-labelled with the numbers of the facts that answer: 0 is the opening, and the additional
complaints count from 1. A fact answers if it states or denies anything that the turn asks about.
"""

import asyncio
import csv
import json
import os
import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmbench.agents.matching import DEFAULT_RERANKER, EmbeddingMatcher, Matcher, RerankingMatcher
from mmbench.agents.scripted_patient import questions_in
from mmbench.api.stores import open_cases
from mmbench.consultation.roles import Complaints
from mmbench.models.backends import identify, load_embedder
from mmbench.models.rerankers import load_reranker
from mmbench.models.settings import ModelSettings
from mmbench.stats.intervals import estimate
from mmbench.stats.scores import Floats, Score, ratio
from perf.figure import Figure

EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
LABELS = Path(__file__).with_name("patient_labels.csv")
SEED, SAMPLE, TARGET = 0, 130, 65

Pointer = tuple[int, str, int]  # the case, the doctor's model, and the turn from 0


@dataclass(frozen=True)
class Trial:
    """One doctor's turn, with the numbers of the facts that answer it."""

    case: int
    questions: tuple[str, ...]
    complaints: Complaints
    wanted: frozenset[int]

    def number(self, fact: str) -> int:
        additional = self.complaints.additional
        return additional.index(fact) + 1 if fact in additional else 0


def sample(data: Path, held_out: bool) -> dict[Pointer, tuple[str, ...]]:
    """The questions of turns drawn from one part, without greetings or repeats within a case."""
    first: dict[tuple[int, tuple[str, ...]], Pointer] = {}
    lines = (data / "craft-md" / "transcripts.jsonl").read_text("utf-8").splitlines()
    for row in map(json.loads, lines):
        case = int(row["case_id"].removeprefix("case_"))
        for at, turn in enumerate(row["turns"]):
            questions = tuple(questions_in(turn["text"]))
            if case % 2 == held_out and at and turn["role"] == "doctor" and questions:
                first.setdefault((case, questions), (case, row["model"], at))
    asked = {pointer: questions for (_, questions), pointer in first.items()}
    return {each: asked[each] for each in sorted(random.Random(SEED).sample(sorted(asked), SAMPLE))}


def trials(data: Path, held_out: bool) -> list[Trial]:
    complaints = {
        int(case.id): Complaints(case.basic_complaint, case.additional_complaints)
        for case in open_cases(data / "mediq" / "all_craft_md.jsonl").cases
    }
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = {
            (int(row["case"]), row["model"], int(row["turn"])): row["facts"].split()
            for row in csv.DictReader(file)
        }
    return [
        Trial(pointer[0], questions, complaints[pointer[0]], frozenset(map(int, labels[pointer])))
        for pointer, questions in sample(data, held_out).items()
    ]


async def given_by(matcher: Matcher, asked: Sequence[Trial]) -> list[set[int]]:
    return [
        set(map(trial.number, await matcher.answers(trial.questions, trial.complaints)))
        for trial in asked
    ]


def counts(trial: Trial, given: set[int]) -> list[int]:
    """Three shares, each as a count and its total: right, rightly silent, beside the point."""
    if not trial.wanted:
        return [0, 0, not given, 1, 0, 0]
    return [bool(given & trial.wanted), 1, 0, 0, len(given - trial.wanted), len(given)]


def shares(totals: Floats) -> Floats:
    """The three shares of `counts`, then the mean of the first two."""
    three = ratio(totals[..., ::2], totals[..., 1::2])
    return np.concatenate([three, three[..., :2].mean(axis=-1, keepdims=True)], axis=-1)


def summary(
    title: str, asked: Sequence[Trial], given: Sequence[set[int]], target: float | None = None
) -> list[Figure]:
    """Intervals leave out one case at a time, as a case's turns are not independent."""
    rows = np.array(list(map(counts, asked, given)), np.float64)
    cases = np.array([trial.case for trial in asked])
    by_case = np.array([rows[cases == case].sum(axis=0) for case in np.unique(cases)])
    tallies = [f"{part:.0f} of {whole:.0f}" for part, whole in rows.sum(axis=0).reshape(3, 2)]

    def figure(at: int, name: str, tally: str, at_least: float | None = None) -> Figure:
        score = Score(by_case, lambda totals: shares(totals)[..., at])
        low, high = estimate(score).interval or (np.nan, np.nan)
        detail = f"{tally}; 95% interval {100 * low:.1f} to {100 * high:.1f}"
        return Figure(f"{title}: {name}", 100 * score.value, "%", detail, at_least=at_least)

    return [
        figure(3, "mean of the next two", f"{len(rows)} turns of {len(by_case)} cases", target),
        figure(0, "right fact", f"{tallies[0]} answerable turns"),
        figure(1, "no false answer", f"{tallies[1]} unanswerable turns"),
        figure(2, "beside the point", f"{tallies[2]} facts given on answerable turns"),
    ]


async def measure(data: Path, parts: Sequence[str]) -> list[Figure]:
    old, new = ModelSettings(model=EMBEDDER), ModelSettings(model=DEFAULT_RERANKER)
    embedder, reranker = load_embedder(old, identify(old)), load_reranker(new, identify(new))
    found = []
    try:
        for part in parts:
            asked = trials(data, held_out=part == "Held out")
            given = await given_by(EmbeddingMatcher(embedder), asked)
            found += summary(f"{part}, embedding", asked, given)
            given = await given_by(RerankingMatcher(reranker), asked)
            found += summary(f"{part}, reranking", asked, given, TARGET)
    finally:
        await embedder.aclose()
        await reranker.aclose()
    return found


def figures(quick: bool = False) -> list[Figure]:
    """A quick run scores the tuning part alone. Nobody may study the held-out part's errors."""
    folder = os.environ.get("MMBENCH_TEST_DATA")
    if not folder:
        print("Skipped: MMBENCH_TEST_DATA does not name the test data", file=sys.stderr)
        return []
    return asyncio.run(measure(Path(folder), ["Tuning"] if quick else ["Tuning", "Held out"]))


if __name__ == "__main__":
    print(*figures("--quick" in sys.argv), sep="\n")
