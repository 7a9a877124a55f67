"""The analysis of ratings as tables, for the page and the terminal."""

from collections import defaultdict

from mmbench.report.tables.table import Table
from mmbench.report.text.terminal import text_of
from mmbench.study.analysis import rater_tables, system_tables
from mmbench.study.analysis.input import Stats

COMPOSITE, CRITERIA, WORDS = "Composite scores", "Criteria", "Word counts"
RELIABILITY = "Reliability"
BY_PAIR = {"kappa", "rank-pairs", "prevalence-ratios"}
MAX_PAIRS_PRINTED = 12  # rows of such a table; a longer one is for the page and the JSON


def analysis_text(result: Stats) -> str:
    tables = [table for listed in sections_of(result).values() for table in listed]
    long = [t for t in tables if t.key in BY_PAIR and len(t.rows) > MAX_PAIRS_PRINTED]
    shown = [table for table in tables if table not in long and table.key != "left-out"]
    notes = [f"Left out, {name}: {reason}." for name, reason in _reasons(result)]
    if long:
        notes.append(f"On the page and in the JSON: {'; '.join(table.title for table in long)}.")
    return "\n\n".join([text_of(result["warnings"], shown), text_of(notes, [])]).strip()


def sections_of(result: Stats) -> dict[str, list[Table]]:
    title = "What the data cannot support"
    return {
        "Ratings": [_counts(result)],
        COMPOSITE: [
            system_tables.composites(result),
            system_tables.overall_tests(result),
            *system_tables.pair_tests(result),
        ],
        CRITERIA: [
            system_tables.criteria(result),
            *system_tables.rank_tests(result),
            *system_tables.prevalences(result),
        ],
        WORDS: [system_tables.word_counts(result)],
        RELIABILITY: [
            rater_tables.consistency(result),
            rater_tables.iccs(result),
            *rater_tables.kappas(result),
        ],
        "Raters": [rater_tables.raters(result), rater_tables.assessors(result)],
        "Left out": [Table("left-out", title, ["Statistic", "Reason"], _reasons(result))],
    }


def _reasons(result: Stats) -> list[tuple[str, str]]:
    """The statistics left out, each with its reason. Those of one kind and reason are joined."""
    parts = defaultdict(list)
    for name, reason in result["left_out"].items():
        statistic, _, part = name.partition(": ")
        parts[statistic, bool(part), reason].append(part)
    return [
        (statistic + f" ({'; '.join(listed)})" * partial, reason)
        for (statistic, partial, reason), listed in parts.items()
    ]


def _counts(result: Stats) -> Table:
    counts = {name: n for name, n in result["counts"].items() if isinstance(n, int)}
    header = [name.replace("_", " ").capitalize() for name in counts]
    note = (
        "A rating is one rater's scores for one response. It is absent if that rater has no row "
        f"for it. Brackets hold 95% intervals, and * marks p under {result['significance_level']}."
    )
    return Table("counts", "What was rated", header, [list(counts.values())], note)
