"""The manual's links lead somewhere, and its commands are ones that exist."""

import re
import shlex
from pathlib import Path

import pytest
from jinja2 import Environment, meta
from typer import Context
from typer.main import get_command

from mmbench.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "cnn" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@each_page
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_commands(page):
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(
        r"(?:^|^\$ |`)mmbench ([a-z][^`\n]*)(?:`|$)", "\n".join(code_in(text)), re.M
    ):
        words, command = shlex.split(line, comments=True), get_command(app)
        while words and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {flag for each in command.get_params(Context(command)) for flag in each.opts}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known, line


def code_in(text):
    return re.findall(r"```(?:sh|bash|console)\n(.*?)```", text, re.DOTALL) + re.findall(
        r"`mmbench [^`\n]+`", text
    )


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert "](docs/README.md)" in PAGES[0].read_text()
    links = re.findall(r"\]\(([^)#]+)", index.read_text())
    assert set(PAGES[1:]) - {(index.parent / link).resolve() for link in links} == {index}


def test_every_prompt_is_listed_with_its_variables():
    page = (ROOT / "docs" / "reference" / "prompts.md").read_text()
    rows = re.findall(r"^\| `(\w+)`( \*zh\*)? \|[^|\n]+\|([^|\n]+)\|$", page, re.MULTILINE)
    listed = {name: set(re.findall(r"`(\w+)`", cell)) for name, _, cell in rows}
    files = list(ROOT.glob("mmbench/**/prompts/*.jinja"))
    assert {path.stem for path in files} == {*listed, *(f"{name}.zh" for name, zh, _ in rows if zh)}

    jinja = Environment()
    jinja.filters["quoted"] = str
    for path in files:
        if path.stem in listed:  # a translation may use the variables of the English prompt
            used = meta.find_undeclared_variables(jinja.parse(path.read_text()))
            assert listed[path.stem] == used, path.name

    unexplained = {name for *_, cell in rows for name in re.findall(r"`(\w+)`(?=;| $)", cell)}
    assert unexplained == set(re.findall(r"^\| `(\w+)` \|[^|\n]+\|$", page, re.MULTILINE))
