"""Personas, one TOML file each."""

from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from mmbench.errors import InputError
from mmbench.files import Settings, read_toml, validate

RESERVED_NAMES = {"case", "all", "neutral"}
BUILT_IN = Path(str(files("mmbench._personas")))
ORDINARY = "Nothing out of the ordinary."
LANGUAGE = "language"  # the trait of a persona that does not speak the case's


class Traits(BaseModel):
    """How a model-driven patient is told to behave: the paper's five traits, and any others."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)

    symptoms: str = ORDINARY
    questions: str = ORDINARY
    style: str = ORDINARY
    treatment: str = ORDINARY
    emotion: str = ORDINARY

    @property
    def further(self) -> dict[str, str]:
        return self.__pydantic_extra__

    @model_validator(mode="after")
    def _refuse_slips(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("a persona needs at least one trait")
        unset = type(self).model_fields.keys() - self.model_fields_set
        for name in self.further:
            if meant := get_close_matches(name.casefold(), unset, 1, cutoff=0.8):
                raise ValueError(f"unknown trait '{name}'; did you mean '{meant[0]}'?")
        return self


class Script(Settings):
    """How the scripted patient behaves. No phrase may state a medical fact."""

    volunteers: NonNegativeInt = 0
    questions: tuple[str, ...] = ()
    lead_ins: tuple[str, ...] = Field(default=("",), min_length=1)
    unknown: str = Field(default="I don't know.", min_length=1)
    acknowledgement: str = Field(default="I see.", min_length=1)
    farewell: str = "Thank you. Goodbye."


class Persona(Settings):
    traits: Traits
    script: Script = Script()


# For a record case with no temperament, whose own profile then sets its manner.
NEUTRAL_NAME = "neutral"
NEUTRAL = Persona(traits=Traits(symptoms="", questions="", style="", treatment="", emotion=""))
CHINESE_PHRASES = {
    "questions": (),
    "lead_ins": ("",),
    "unknown": "我不清楚。",
    "acknowledgement": "好的。",
    "farewell": "谢谢医生。",
}


def load_personas(own: Path | None = None) -> dict[str, Persona]:
    """Load the paper's four personas and a user's file or folder, each named after its file."""
    paths = sorted(BUILT_IN.glob("*.toml"))
    if own is not None:
        own_paths = _files_in(own) if own.is_dir() else [own]
        if not own_paths:
            raise InputError(f"{own} holds no persona (.toml) file")
        paths += own_paths
    return _read(paths)


def known_personas(own: Path | None = None) -> dict[str, Persona]:
    """Those of `load_personas`, and the further built-in ones, which play only when named."""
    usual, further = load_personas(own), _read(sorted(BUILT_IN.glob("further/*.toml")))
    return usual | {name: persona for name, persona in further.items() if name not in usual}


def _read(paths: list[Path]) -> dict[str, Persona]:
    personas = {path.stem.casefold(): validate(Persona, read_toml(path), path) for path in paths}
    if reserved := RESERVED_NAMES & personas.keys():
        raise InputError(f"a persona cannot be called '{min(reserved)}'; rename its file")
    return personas


def _files_in(folder: Path) -> list[Path]:
    paths = [path for path in sorted(folder.glob("[!.]*")) if ".toml" in path.name.lower()]
    # If NAME.toml.txt were skipped, the built-in persona NAME would silently stay in use.
    if hidden := [path.name for path in paths if path.suffix.lower() in {".txt", ".rtf"}]:
        raise InputError(f"{folder}: save {', '.join(hidden)} as plain text that ends in .toml")
    return [path for path in paths if path.suffix.lower() == ".toml"]
