import json
import re
import shutil

import pytest

import mmbench
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.errors import InputError
from mmbench.report.text.command_output import summary_text
from mmbench.runs.storage.read import read_calls, read_run, read_runs
from mmbench.runs.storage.shards import shard_of
from tests.mock_run import CASES


def held_by(number, of):
    return sum(shard_of(case_id, of) == number for case_id, *_ in CASES)


FIRST, SECOND = held_by(1, 2), held_by(2, 2)
BRIEF = {"variants": ["image-basic"], "assessor": "none"}


def summary_of(*folders):
    return summarise(scored_arms(read_runs(folders), None))


def figures(summary):
    return [arm | {"run": None} for arm in summary["arms"]], summary["warnings"]


def divide(clinic, of=2, **settings):
    for number in range(1, of + 1):
        clinic.run(shard=f"{number}/{of}", **settings)


def in_order(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


def priced(clinic, price):
    prices = {"input": price, "output": 2 * price}
    return {"doctors": ["d"], "models": {"d": {"model": clinic.spec("doctor"), "prices": prices}}}


def test_joined_shards_equal_the_undivided_run(clinic):
    settings = {"temperament": "all", **priced(clinic, 3)}
    whole = clinic.folder / "whole"
    clinic.run(out=whole, **settings)
    divide(clinic, 5, **settings)  # more shards than cases, so one at least is empty

    joined = summary_of(clinic.out)
    assert figures(joined) == figures(summary_of(whole))
    assert joined["arms"][0]["consultations"] == 16
    assert joined["arms"][0]["cost"]["by_role"]["doctor"] > 0
    assert joined["runs"][0]["settings"] == summary_of(whole)["runs"][0]["settings"]
    assert in_order(clinic.rows()) == in_order(clinic.rows(whole))
    assert in_order(read_calls(clinic.out)) == in_order(read_calls(whole))
    assert figures(summary_of(*clinic.out.glob("shard-*"))) == figures(joined)

    empty = next(number for number in range(1, 6) if not held_by(number, 5))
    report = mmbench.write_report(clinic.out / f"shard-{empty}-of-5")
    assert "0 of 4 cases" in summary_text(report).replace("\n", " ")
    assert report["arms"][0]["told"]["f1_weighted"] is None


@pytest.mark.figures
def test_a_part_never_passes_for_the_whole(clinic, caplog):
    clinic.run(shard="1/2", **BRIEF)
    unstarted = clinic.out / "shard-2-of-2"
    unstarted.mkdir()
    (unstarted / "run.sqlite").touch()

    gap = mmbench.write_report(clinic.out, assets=clinic.folder / "assets")["warnings"][0]
    assert gap.startswith("PARTIAL") and f"covers {FIRST} of 4 cases" in gap
    assert gap.endswith("have not started: 2.")
    assert gap in (clinic.folder / "assets" / "diagnosis.csv").read_text()
    assert len(clinic.rows()) == FIRST and gap in caplog.text
    alone = summary_of(clinic.out / "shard-1-of-2")["warnings"][0]
    assert "is shard 1 of 2, a part of a run" in alone
    with pytest.raises(InputError, match="has not started"):
        read_run(unstarted)


def test_shards_under_different_parents_join_only_with_their_own_run(clinic):
    a, b, c, d = (clinic.folder / name for name in "abcd")
    for out, shard, seed in [(a, "1/2", 0), (b, "2/2", 0), (c, "1/2", 1), (d, "2/2", 1)]:
        clinic.run(out=out, shard=shard, seed=seed, **BRIEF)

    runs = read_runs([a, d, c, b / "shard-2-of-2"])
    assert [(r.folder, r.manifest.seed, len(r.records), r.gaps) for r in runs] == [
        (a, 0, 4, []),
        (d, 1, 4, []),
    ]
    assert [run.manifest.source.cases for run in runs] == [4, 4]
    assert [(len(r.records), len(r.gaps)) for r in read_runs([a, d])] == [(FIRST, 1), (SECOND, 1)]

    copy = shutil.copytree(a, clinic.folder / "copy")
    assert [len(run.records) for run in read_runs([a, copy, b])] == [4, FIRST]
    with pytest.raises(InputError, match="named twice"):
        read_runs([a, a / "shard-1-of-2"])
    shutil.copytree(a / "shard-1-of-2", a / "shard-2-of-2")
    with pytest.raises(InputError, match="both shard 1"):
        read_run(a)


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        (lambda clinic: {"seed": 1}, "seed: was 0, now 1"),
        (lambda clinic: {"max_utterances": 6}, "max_utterances"),
        (lambda clinic: {"doctors": [f"doctor={clinic.spec('other')}"]}, "arm 'doctor' doctor"),
        (lambda clinic: {"doctors": [clinic.spec("other")]}, "arms: was doctor, now other"),
        (lambda clinic: {"temperament": "choleric"}, "temperament: was case, now choleric"),
    ],
)
def test_shards_with_other_settings_are_refused(clinic, odd, named):
    clinic.players["other"] = clinic.players["doctor"]
    elsewhere = clinic.folder / "elsewhere"
    clinic.run(shard="1/2")
    clinic.run(shard="2/2", out=elsewhere, **odd(clinic))
    assert len(read_runs([clinic.out, elsewhere])) == 2

    shutil.move(elsewhere / "shard-2-of-2", clinic.out)
    for read in (read_run, lambda folder: list(read_calls(folder))):
        with pytest.raises(InputError, match=named):
            read(clinic.out)


def test_an_arm_that_only_some_shards_hold_is_marked(clinic):
    divide(clinic)
    clinic.run(shard="1/2", variants=["image-basic"])
    [gap] = read_run(clinic.out).gaps
    assert f"the arm doctor/image-basic covers {FIRST} of 4 cases" in gap


def test_a_shard_with_a_smaller_limit_is_marked(clinic):
    clinic.run(shard="1/2", limit=1)
    clinic.run(shard="2/2")
    run = read_run(clinic.out)
    [gap] = run.gaps
    assert f"covers {len(run.records)} of 4 cases" in gap and "limit" in gap


def test_shards_that_disagree_on_a_price_have_no_cost(clinic):
    clinic.run(shard="1/2", **priced(clinic, 3))
    clinic.run(shard="2/2", **priced(clinic, 4))
    summary = summary_of(clinic.out)
    assert summary["arms"][0]["cost"]["by_role"]["doctor"] is None
    assert any("different prices for doctor/d" in line for line in summary["warnings"])


def test_the_page_of_joined_shards_has_every_photo(clinic):
    divide(clinic, **BRIEF)
    mmbench.write_report(clinic.out, photos=True)
    page = (clinic.out / "report.html").read_text()
    assert len(set(re.findall(r"data:image/jpeg;base64,[\w+/=]+", page))) == 4
