"""The papers' settings, and the departures that a run lists."""

from pathlib import Path

from mmbench.benchmarks.dynamicare.benchmark import DynamiCare
from mmbench.benchmarks.three_md.benchmark import ThreeMDBench
from mmbench.runs.planning.config import load_experiment
from mmbench.runs.storage.read import read_run


def test_the_papers_gpt_gets_top_p_and_no_temperature():
    paper = load_experiment(Path(__file__).parents[2] / "examples" / "paper.toml")
    sent = paper.models["gpt-4o-mini"].sampling(ThreeMDBench.sampling["doctor"])
    assert (sent.temperature, sent.top_p) == (None, 0.9)


def test_synonyms_and_the_opening_are_listed(clinic):
    clinic.run(limit=1, assessor="none")
    manifest = read_run(clinic.out).manifest
    assert any("synonyms" in line for line in ThreeMDBench().paper_differences(manifest, None))
    assert any(
        "admission diagnosis" in line for line in DynamiCare().paper_differences(manifest, None)
    )
