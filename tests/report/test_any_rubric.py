from dataclasses import replace

import pytest

from mmbench.analysis.comparison import compare_arms
from mmbench.analysis.scored_arms import scored_arms
from mmbench.analysis.summary import summarise
from mmbench.consultation.rubric import built_in_rubric
from mmbench.errors import InputError
from mmbench.report.sections import sections_of
from mmbench.runs.storage.read import read_run
from mmbench.scoring.measure import rubric_measure


def test_a_rubric_gets_its_table_breakdowns_and_tests_from_its_measure_alone(clinic):
    clinic.run(variants=["dialogue", "dialogue-image"])
    rubric = built_in_rubric("mini-cex").model_copy(update={"title": "Manner"})
    arms = [
        replace(a, measures={**a.measures, "manner": rubric_measure(a.records, a.assessor, rubric)})
        for a in scored_arms([read_run(clinic.out)], None)
    ]
    tables = {t.key: t for each in sections_of(summarise(arms)).values() for t in each}
    assert {"manner-by-temperament", "manner-by-category"} < tables.keys()
    row = dict(zip(tables["manner"].header, tables["manner"].rows[0], strict=True))
    assert (row["Assessor"], row["Overall, 0 to 2"].value) == ("UNTRIED", 2)
    tests = compare_arms(arms)["comparisons"][0]["tests"]
    assert tests["manner.4.1"]["first"] == tests["4.1"]["first"] == 2
    with pytest.raises(InputError, match="'cost'"):
        replace(arms[0], measures={"cost": arms[0].main})
