"""The manual's links lead somewhere, and its commands are ones that exist."""

import re
import shlex
from pathlib import Path

import pytest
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


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[2:] if str(page.relative_to(ROOT)) not in readme] == []
