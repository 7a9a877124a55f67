"""The agents' prompts."""

from collections.abc import Sequence
from pathlib import Path

from mmbench.templates import Templates

BUILT_IN = Path(__file__).with_name("prompts")


class Prompts(Templates):
    def __init__(self, folder: Path | None = None, more: Sequence[Path] = ()) -> None:
        super().__init__(BUILT_IN, folder, more)
