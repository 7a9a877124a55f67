"""Factors: reading `--vary`, and crossing each factor's levels with the arms."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from pathlib import Path
from typing import Any

from mmbench.benchmarks.manifest import PANELS
from mmbench.errors import InputError, suggestion
from mmbench.models.naming import named_model, spec_of, split_name
from mmbench.runs.planning.condition import ArmSettings, Condition
from mmbench.settings_fields import settings_of

Factors = Mapping[str, Mapping[str, Condition]]
DEFAULT = "default"  # the level that sets nothing
_CROSSED_ELSEWHERE = {
    "doctor": "repeat --doctor",
    "doctors": "repeat --doctor",
    "temperament": "write --temperament A,B",
    "assessor": "rate the run again with `mmbench assess`",
}


def with_factors(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings with each of `vary` spelled out as one of `factors`."""
    rest = {key: value for key, value in settings.items() if key != "vary"}
    factors = settings.get("factors", {})
    if not settings.get("vary") or not isinstance(factors, dict):
        return rest
    factors = dict(factors)
    for key, values in _listed(settings["vary"]):
        if key in _CROSSED_ELSEWHERE:
            raise InputError(f"--vary does not take '{key}'; {_CROSSED_ELSEWHERE[key]}")
        if key not in Condition.model_fields:
            hint = suggestion(key, Condition.model_fields)
            choices = f"; choose from {', '.join(Condition.model_fields)}"
            raise InputError(f"--vary: unknown key '{key}'{hint or choices}")
        if key in factors:
            raise InputError(f"two factors set '{key}'; list its levels once: --vary {key}=A,B")
        factors[key] = levels = {}
        for value in values:
            if (name := _level_name(key, value)) in levels:
                raise InputError(
                    f"--vary {key} has two levels called '{name}'; "
                    f"drop one, or name each under [factors.{key}]"
                )
            levels[name] = {} if value == DEFAULT else {key: value}
    return rest | {"factors": factors}


def _listed(vary: object) -> Iterator[tuple[str, list[str]]]:
    """Each key with its values, from "KEY=A,B", a list of such, or a table of lists."""
    if isinstance(vary, Mapping):
        pairs = list(vary.items())
    else:
        texts = vary if isinstance(vary, list | tuple) else [vary]
        pairs = [str(text).partition("=")[::2] for text in texts]
    for key, given in pairs:
        listed = given if isinstance(given, list | tuple | range) else str(given).split(",")
        values = [
            str(v).lower() if isinstance(v, bool) else str(spec_of(v)).strip() for v in listed
        ]
        if not values or not all(values):
            raise InputError("--vary takes a key and its values, as in photo=original,swapped")
        yield str(key).strip().replace("-", "_"), values


def _level_name(key: str, value: str) -> str:
    """A value as it stands in an arm's name, which must hold no address and no path."""
    setting = settings_of(Condition)[key]
    if setting.holds == "model":
        name, model = split_name(value)
        value = name or (named_model(model, {}).name if ":" in model else model)
    elif Path in setting.types and value != DEFAULT:
        value = Path(value).resolve().name if Path(value).name in {"", ".."} else Path(value).name
    return re.sub(r"[/=]", "-", value)


def check_factors(factors: Factors) -> None:
    keys = {}
    for factor, levels in factors.items():
        if not levels:
            raise InputError(f"the factor '{factor}' has no level")
        for name in (factor, *levels):
            if not name.strip() or re.search(r"[/=]", name):
                raise InputError(
                    f"'{name}' cannot name a factor or level; use a word without / or ="
                )
        if any(level.collaboration in PANELS for level in levels.values()):
            raise InputError("a panel is no level of one doctor; add --collaboration panel")
        keys[factor] = {key for level in levels.values() for key in level.given}
    for one, other in combinations(keys, 2):
        if shared := keys[one] & keys[other]:
            raise InputError(
                f"the factors '{one}' and '{other}' both set '{min(shared)}'; "
                "make them levels of one factor"
            )


def crossed_with(arm: ArmSettings, factors: Factors) -> Iterator[tuple[ArmSettings, str]]:
    """The arm at each combination of levels, with the ending that this adds to its name."""
    for factor, levels in factors.items():
        shared = {key for level in levels.values() for key in level.given} & arm.given
        if shared or factor in arm.levels:
            raise InputError(
                f"the factor '{factor}' sets '{min(shared, default=factor)}', which an arm or "
                "another flag sets too; keep one of the two"
            )
    for chosen in product(*factors.values()):
        picked = dict(zip(factors, chosen, strict=True))
        conditions = [factors[factor][level] for factor, level in picked.items()]
        values = {key: getattr(each, key) for each in conditions for key in each.given}
        ending = "".join(f"/{factor}={level}" for factor, level in picked.items())
        levels_given = {"levels": arm.levels | picked} if picked else {}
        yield arm.model_copy(update=values | levels_given), ending
