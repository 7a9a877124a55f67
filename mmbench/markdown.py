"""Markdown from models and users as HTML that can run nothing and fetch nothing."""

from markdown_it import MarkdownIt
from markupsafe import Markup

_PARSER = MarkdownIt("js-default", {"breaks": True}).disable(
    ["link", "image", "autolink", "reference", "code", "lheading"]
)


def render_markdown(text: str) -> Markup:
    """Render emphasis, lists, headings and tables. Raw HTML, links and images stay text."""
    return Markup(_PARSER.render(text))
