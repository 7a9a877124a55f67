import pytest

from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.report.tables.results import detail_tables, main_tables
from mmbench.report.tables.table import Number
from mmbench.runs.storage.read import read_run
from tests.mock_run import doctor, judge, patient, text_of
from tests.mock_server import Response, completion, error

# Each call reads 1,000 tokens, 400 of them cached, and writes 100.
USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 400},
}
PRICES = {
    "doctor": {"input": 2, "cached_input": 1, "output": 10},  # 0.0026 a call
    "patient": {"input": 1, "output": 1},  # 0.0011
    "judge": {"input": 0, "output": 0},
}


def metered(player, usage=USAGE):
    return lambda body: Response(200, completion(body, player(body)) | {"usage": usage})


@pytest.fixture
def priced(clinic):
    """Runs the clinic with PRICES, and gives the report's arms."""
    players = {"doctor": doctor, "unpriced": doctor, "patient": patient, "judge": judge}
    clinic.players = {name: metered(player) for name, player in players.items()}
    models = {name: {"model": clinic.spec(name), "prices": PRICES[name]} for name in PRICES}

    def run(doctors=("doctor",)):
        clinic.run(models=models, doctors=list(doctors), patient="patient", assessor="judge")
        return summarise(scored_arms([read_run(clinic.out)], None))["arms"]

    return run


def column(table, name):
    return [str(row[table.header.index(name)]) for row in table.rows]


def test_cost_follows_from_tokens_and_prices(clinic, priced):
    arms = priced(["doctor", clinic.spec("unpriced")])
    known, unknown = (arm["cost"] for arm in arms)
    # Four consultations, each with three calls of the doctor and two of the patient.
    assert known["by_role"] == pytest.approx(
        {
            "doctor": 12 * 0.0026,
            "patient": 8 * 0.0011,
            "assessor/judge/told": 0,
            "assessor/judge/mini-cex": 0,
        }
    )
    assert known["doctor_per_consultation"] == pytest.approx(3 * 0.0026)
    assert known["total"] == pytest.approx(0.04)
    assert unknown["by_role"]["patient"] == known["by_role"]["patient"]
    assert unknown["by_role"]["doctor"] is unknown["doctor_per_consultation"] is None
    assert unknown["total"] is None

    [costs] = [table for table in main_tables(arms) if table.key == "costs"]
    tokens = detail_tables(arms)[-1]
    assert column(costs, "Doctor's cost") == ["0.0312", "unknown"]
    assert column(costs, "Per consultation")[0] == "0.00780"
    assert column(tokens, "Cost")[:4] == ["0.00", "0.00", "0.0312", "0.00880"]
    assert column(tokens, "Of these cached")[2] == "4800"


def test_a_missing_token_count_makes_the_cost_unknown(clinic, priced):
    clinic.players["doctor"] = lambda body: metered(
        doctor, None if "molar" in text_of(body) else USAGE
    )(body)
    cost = priced()[0]["cost"]
    assert cost["by_role"]["doctor"] is cost["doctor_per_consultation"] is cost["total"] is None
    assert cost["by_role"]["patient"] == pytest.approx(8 * 0.0011)


def test_a_broken_talk_is_paid_for_but_does_not_skew_the_cost_of_one(clinic, priced):
    clinic.players["patient"] = lambda body: (
        error(500, "down") if "molar" in text_of(body) else metered(patient)(body)
    )
    cost = priced()[0]["cost"]
    assert cost["by_role"]["doctor"] == pytest.approx(10 * 0.0026)
    assert cost["doctor_per_consultation"] == pytest.approx(3 * 0.0026)


def test_without_prices_the_headline_has_no_cost(clinic):
    clinic.run()
    arms = summarise(scored_arms([read_run(clinic.out)], None))["arms"]
    assert arms[0]["cost"]["total"] is None
    assert [table.rows for table in main_tables(arms) if table.key == "costs"] == [[]]


def test_no_cost_is_rounded_to_nothing():
    shown = [Number(amount, unit="money").main for amount in (1234.5, 0.5, 0.0000123, 0, None)]
    assert shown == ["1,234.50", "0.500", "0.0000123", "0.00", "unknown"]
