"""The description of a measure, from which a report makes its tables, figures and tests."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any, Literal

Unit = Literal["percent", "score", "count", "money"]


@dataclass(frozen=True)
class Label:
    """How one score is shown and tested.

    Args:
        title: The heading of its column.
        unit: "percent" for a share from 0 to 1, "score" for two decimals, "count" for one.
        compared: Whether it is tested for a difference between arms, and between groups.
        long_title: Its name outside its table. By default, the measure's title and then its own.
        test_name: The key of its test in JSON. By default, `measure.score`.
    """

    title: str
    unit: Unit = "percent"
    compared: bool = True
    long_title: str = ""
    test_name: str = ""


@dataclass(frozen=True)
class MeasureInfo:
    """How a measure is shown: `MeasureInfo("Triage", {"right": Label("Right")}, "right")`.

    Args:
        title: The title of its table. Measures with one title share a table, a row each.
        labels: Each score's label, in the order of the columns.
        primary_score: The score that stands for the measure in rankings and figures.
        note: The text under the table.
        tallies: The titles of its plain counts.
        judged: Whether the scores are an assessor's opinion.
        trend: An x and a y score to fit a line to, with a point for each arm.
        row_header: In a shared table, the heading of the column that names the measure.
        row: Its name in that column. By default, the measure's own.
        brief: Show its scores as columns of the table "Dialogues", with no table of its own.
        second_score: The score beside the primary one in a ranking. By default, the next.
        ranked_by: What a ranking says that it ranks by. None if it is no score of quality.
        lower_is_better: Whether the lowest primary score ranks first.
        table_file: The name of its table's file in `--assets`. By default, from the title.
        figure_file: The same for its figures. Without one, only a headline is drawn.
        in_summary: Print its table in a report's short summary too.
    """

    title: str
    labels: Mapping[str, Label]
    primary_score: str
    note: str = ""
    tallies: Mapping[str, str] = field(default_factory=dict)
    judged: bool = False
    trend: tuple[str, str] | None = None
    _: KW_ONLY
    row_header: str = ""
    row: str = ""
    brief: bool = False
    second_score: str = ""
    ranked_by: str | None = "{score}"
    lower_is_better: bool = False
    table_file: str = ""
    figure_file: str = ""
    in_summary: bool = False

    def title_of(self, score: str) -> str:
        """A score's name outside its table."""
        return self.labels[score].long_title or f"{self.title}: {self.labels[score].title}"

    def to_json(self) -> dict[str, Any]:
        return {"lead" if key == "primary_score" else key: v for key, v in asdict(self).items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "MeasureInfo":
        fields = {"primary_score" if key == "lead" else key: v for key, v in data.items()}
        fields["labels"] = {name: Label(**label) for name, label in data["labels"].items()}
        return cls(**fields)
