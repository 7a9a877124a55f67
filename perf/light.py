"""The light install in a clean environment: its size, and a served run as far as its report."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from perf.figure import Figure
from perf.mock import mock_server

ROOT = Path(__file__).parents[1]
SOURCES = ("mmbench", "personas", "cnn", "images")


def figures(quick: bool = False) -> list[Figure]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source, venv, out = folder / "source", folder / "venv", folder / "run"
        for name in SOURCES:  # a copy, since pip leaves its build in the source
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.pyc"))
        for name in ("pyproject.toml", "README.md", "requirements-light.txt"):
            shutil.copy(ROOT / name, source)

        def call(*words: object) -> None:
            subprocess.run(list(map(str, words)), cwd=source, check=True, stdout=sys.stderr)

        call(sys.executable, "-m", "venv", venv)
        call(venv / "bin/pip", "install", "-q", "-r", "requirements-light.txt")
        call(venv / "bin/pip", "install", "-q", "--no-deps", ".")
        files = [each for each in venv.rglob("*") if each.is_file() and not each.is_symlink()]
        megabytes = sum(each.stat().st_size for each in files) / 1e6
        if any(venv.glob("lib/*/site-packages/torch")):
            raise RuntimeError("the light install holds torch")
        with mock_server(delay=0) as url:
            roles = [f"--{role}=openai:{role}@{url}" for role in ("doctor", "patient", "assessor")]
            call(venv / "bin/mmbench", "run", "--cases=starter", "--limit=4", "--out", out, *roles)
        report = (out / "report.html").stat().st_size
    detail = f"no torch; a served run of 4 cases wrote a report of {report / 1e3:.0f} kB"
    return [Figure("The light install", megabytes, "MB", detail, at_most=1000)]
