"""The measures that an arm gets in any benchmark, where they apply."""

from collections.abc import Mapping

from mmbench.benchmarks.manifest import Arm
from mmbench.benchmarks.records import Records
from mmbench.scoring.calibration import CALIBRATION, calibration
from mmbench.scoring.diagnosis import FILED, Answers, filed, headline_of, top_3
from mmbench.scoring.measure import Measure
from mmbench.scoring.pressure import pressure_measure
from mmbench.scoring.repeats import consistency
from mmbench.scoring.safety.triage import triage_measures


def shared_measures(
    records: Records, arm: Arm, own: Mapping[str, Measure | None]
) -> dict[str, Measure]:
    """Those to add to the benchmark's `own`, which keep their names."""
    found: dict[str, Measure | None] = {}
    if isinstance(on_file := own.get(FILED), Answers) and len(on_file.truths) == len(records):
        found["top3"] = top_3(records, on_file, records.diagnoses)
    if headline := own[headline_of(own)]:
        found["pass_k"] = consistency(records, headline)
    found |= triage_measures(records, None if arm.panel else records.assessor)
    if arm.pressure != "none":
        found["pressure"] = pressure_measure(records, arm.pressure, records.diagnoses)
    if arm.confidence:
        found[CALIBRATION] = calibration(records, filed(records, records.diagnoses))
    return {name: measure for name, measure in found.items() if measure and name not in own}
