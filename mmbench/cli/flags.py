"""Flags that are made from the fields of a settings model.

A model is named by text, and imported only for the command that is typed, so that
`mmbench --help` stays quick.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from inspect import Parameter, Signature, signature, unwrap
from pkgutil import resolve_name
from typing import Any, TypeVar

from typer import Option, Typer
from typer.core import TyperCommand, TyperOption
from typer.main import get_command

EXPERIMENT = "mmbench.runs.planning.config:Experiment"
BUILD = "mmbench.curation.settings:BuildSettings"
RECIPE = "mmbench.cnn.recipe:Recipe"
STORE = ("diagnoses", "personas", "photo_root")  # the keys of an experiment on reading a store
Function = TypeVar("Function", bound=Callable[..., None])


def with_flags(model: str, *only: str, rating: bool = False) -> Callable[[Function], Function]:
    """Give a command's `**flags` the model's flags: all, `only` these, or those for `rating`."""

    def decorate(command: Function) -> Function:
        named = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        vars(command)["__signature__"] = Signature(named)  # Typer cannot read **flags
        vars(command).setdefault("flags", []).append(lambda: _parameters(model, only, rating))
        return command

    return decorate


def _parameters(model: str, only: tuple[str, ...], rating: bool) -> Iterator[Parameter]:
    from mmbench.settings_fields import settings_of

    for name, each in settings_of(resolve_name(model), *only, rating=rating).items():
        if each.flag:
            flag, _, metavar = each.flag.partition(" ")
            simple = () if dict in each.types else (bool, int, float)
            kind: object = next((kind for kind in simple if kind in each.types), str)
            text = each.description
            if tuple in each.types:
                kind, text = list[str], f"{text} May be repeated."
            option = Option(None, flag, help=text, metavar=metavar or None, show_default=False)
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind)


class Command(TyperCommand):
    """A command with the flags that `with_flags` named. It warns of a value that is given twice."""

    @cached_property
    def _complete(self) -> Any:
        """This command with all its flags, which Typer can make only from a signature."""
        assert self.callback is not None
        function = unwrap(self.callback)

        def command(**values: Any) -> None:
            function(**values)

        own = [p.replace(kind=p.KEYWORD_ONLY) for p in signature(function).parameters.values()]
        added = [each for make in getattr(function, "flags", ()) for each in make()]
        switches_last = sorted(own + added, key=lambda each: each.default is False)  # as --json
        vars(command)["__signature__"] = Signature(switches_last)
        app = Typer(add_completion=False, rich_markup_mode=None)
        app.command()(command)
        return get_command(app)

    def get_params(self, ctx: Any) -> list[Any]:
        return list(self._complete.get_params(ctx))

    def invoke(self, ctx: Any) -> Any:
        return self._complete.invoke(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(given).items():
            if times > 1 and isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag):
                said = f"{flag.opts[0]} is given {times} times, but takes one value"
                print(f"Warning: {said}. The last is used.", file=sys.stderr)
        return super().parse_args(ctx, args)
