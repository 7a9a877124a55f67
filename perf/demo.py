"""How long the demo takes once its models are downloaded."""

from tempfile import TemporaryDirectory

from perf.figure import Figure
from perf.startup import seconds


def figures(quick: bool = False) -> list[Figure]:
    with TemporaryDirectory() as out:
        seconds("-m", "mmbench", "demo", "--out", f"{out}/downloading")
        taken = seconds("-m", "mmbench", "demo", "--out", f"{out}/timed")
    return [Figure("mmbench demo", taken / 60, "minutes", "its report included", at_most=4)]
