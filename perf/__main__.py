"""Run the comparisons, each in a process of its own, and print their ratios.

python -m perf [NAME...] [--quick]
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context

from perf.figure import Figure

COMPARISONS = (
    "startup",
    "light",
    "served",
    "local",
    "scale",
    "photos",
    "reporting",
    "demo",
    "cnn",
    "linking",
    "examiner",
    "patient",
    "power",
    "correction",
)


def measure(name: str, quick: bool) -> list[Figure]:
    return import_module(f"perf.{name}").figures(quick)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m perf", description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMPARISONS))
    parser.add_argument("--quick", action="store_true", help="small sizes, to try it out")
    given = parser.parse_args()
    if unknown := set(given.names) - set(COMPARISONS):
        parser.error(f"'{min(unknown)}' is none of {', '.join(COMPARISONS)}")
    missed = False
    for name in given.names or COMPARISONS:
        print(f"== {name}", flush=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            # By its module's name, as a spawned process does not import `__main__` of a package.
            figures = process.submit(import_module("perf.__main__").measure, name, given.quick)
            for figure in figures.result():
                print(figure, flush=True)
                missed |= not figure.met
    return int(missed and not given.quick)


if __name__ == "__main__":
    sys.exit(main())
