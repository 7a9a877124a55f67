"""What the page opens with: for each ranking, its facts, its verdict and its table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from matplotlib.ticker import MaxNLocator

from mmbench.analysis.results import ArmSummary, Ranking, Report, RunSummary, Standing
from mmbench.report.tables.significance import p_cell
from mmbench.report.tables.table import MISSING, Number
from mmbench.report.verdict import arms_in, is_behind, limits, plural, scope, verdict
from mmbench.scoring.measure_info import Unit


def dates_of(runs: Iterable[RunSummary]) -> str:
    days = sorted({day for run in runs for day in run["dates"]})
    return " to ".join(dict.fromkeys(days[:1] + days[-1:])) or "not recorded"


@dataclass(frozen=True)
class Board:
    """One ranking, as the page shows it."""

    ranking: Ranking
    summary: Report

    @cached_property
    def arms(self) -> dict[str, ArmSummary]:
        return {arm["name"]: arm for arm in arms_in(self.ranking, self.summary)}

    @cached_property
    def runs(self) -> list[RunSummary]:
        folders = {arm["run"] for arm in self.arms.values()}
        return [run for run in self.summary["runs"] if run["folder"] in folders]

    @property
    def unit(self) -> Unit:
        return self.ranking["scores"][0]["unit"]

    @property
    def verdict(self) -> str:
        return f"{verdict(self.ranking)} {scope(self.ranking)}".rstrip()

    @property
    def limits(self) -> list[str]:
        return list(limits(self.ranking, self.summary))

    @property
    def priced(self) -> bool:
        return any(arm["cost"]["doctor_priced"] for arm in self.arms.values())

    @property
    def facts(self) -> dict[str, str]:
        def listed(names: Iterable[str | None]) -> str:
            return ", ".join(dict.fromkeys(name or "none" for name in names))

        settings = [run["settings"] for run in self.runs]
        stores = listed(_short_path(each["source"]["store"]) for each in settings)
        shared = " shared" * bool(self.ranking["left_out"])
        return {
            "Cases": f"{self.ranking['cases']:,}{shared}, from {stores}",
            "Patient": listed(
                patient and patient["model"]
                for each in settings
                for patient in (
                    arm.get("patient", each["patient"]) for arm in each["arms"].values()
                )
            ),
            "Assessor": listed(run["assessor"] for run in self.runs),
            "Date" if len(self.runs) == 1 else plural(len(self.runs), "run"): dates_of(self.runs),
        }

    @cached_property
    def floor(self) -> Standing | None:
        """The reference doctor's best arm, where there is another doctor to set against it."""
        ranked = [row for row in self.ranking["rows"] if row["rank"]]
        references = [row for row in ranked if row["role"] == "reference"]
        return references[0] if 0 < len(references) < len(ranked) else None

    @cached_property
    def _ticks(self) -> Sequence[float]:
        rows = self.ranking["rows"]
        ends = [x for r in rows for x in (r["value"], *(r["interval"] or ())) if x is not None]
        low, high = min(ends, default=0), max(ends, default=1)
        if low == high:
            low, high = min(low, 0), max(high, 1)
        return [float(x) for x in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)]

    def place(self, value: float) -> str:
        """Where a value lies along the plot."""
        return f"{(value - self._ticks[0]) / (self._ticks[-1] - self._ticks[0]):.2%}"

    def axis(self) -> Iterator[tuple[str, str]]:
        scale = 100 if self.unit == "percent" else 1
        return ((self.place(tick), f"{round(scale * tick, 6):g}") for tick in self._ticks)

    def score(self, row: Standing) -> Number:
        return Number(row["value"], row["interval"], self.unit)

    def difference(self, row: Standing) -> Number:
        test = row["against_leader"]
        return Number(test["difference"], test["interval"], self.unit) if test else Number(None)

    def finding(self, row: Standing) -> tuple[str, str]:
        """What the test against the leader found, and its p."""
        if not (test := row["against_leader"]) or "p_adjusted" not in test:
            return "not tested", ""
        direction = "worse" if is_behind(self.ranking, row) else "better"
        return direction if test["significant"] else "could be chance", p_cell(test).rstrip(" *")

    def cost(self, row: Standing) -> str:
        amount = self.arms[row["arm"]]["cost"]["doctor_per_consultation"]
        return MISSING if row["role"] == "classifier" else Number(amount, unit="money").main

    def date(self, row: Standing) -> str:
        """The last day of the arm's run."""
        [run] = (run for run in self.runs if run["folder"] == self.arms[row["arm"]]["run"])
        return run["dates"][-1] if run["dates"] else MISSING


def _short_path(store: str) -> str:
    """The last two parts of a store's path. The protocol gives all of it."""
    return "/".join(store.replace("\\", "/").split("/")[-2:])
