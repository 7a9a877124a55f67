"""What the public functions return."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from mmbench.errors import InputError, suggestion
from mmbench.report.frames import Frame

if TYPE_CHECKING:
    from pandas import DataFrame

Figures = Mapping[str, Any]
Data = TypeVar("Data", bound=Figures)


class Result(dict[str, Any]):
    """A dict of results, the same that the command prints with `--json`.

    Printing it gives the command's text, and `frame()` a pandas frame. `ok` is whether the command
    would exit with 0.
    """

    def __init__(
        self,
        figures: Data,
        text: Callable[[Data], str],
        frames: Callable[[Data], Mapping[str, Frame]],
        ok: bool = True,
    ) -> None:
        super().__init__(figures)
        self.ok = ok
        self._text: Callable[[Any], str] = text
        self._frames: Callable[[Any], Mapping[str, Frame]] = frames

    def frame(self, name: str | None = None) -> "DataFrame":
        """The main table, or the one called `name`. What was not measured is NaN."""
        frames = self._frames(self)
        if name is not None and name not in frames:
            raise InputError(f"this result has no frame '{name}'{suggestion(name, frames)}")
        columns, rows = frames[name or next(iter(frames))]
        numbers = {column: kind for column, kind in columns.items() if kind is not str}
        return frame_of(rows, columns).astype(numbers)

    def __repr__(self) -> str:
        return self._text(self)


def frame_of(rows: Iterable[Figures], columns: Iterable[str] | None = None) -> "DataFrame":
    from pandas import DataFrame  # slow to load, and no command needs it

    return DataFrame(list(rows), columns=None if columns is None else list(columns))
