"""Temperaments, one TOML file each."""

from importlib.resources import files
from pathlib import Path

from pydantic import Field, NonNegativeInt

from mmbench.errors import InputError
from mmbench.files import Settings, read_toml, validate

RESERVED_NAMES = {"case", "all", "neutral"}


class Traits(Settings):
    """How a model-driven patient is told to behave."""

    symptoms: str
    questions: str
    style: str
    treatment: str
    emotion: str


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
    """Load the four built-in personas and a user's file or folder, each named after its file."""
    paths = sorted(Path(str(files("mmbench._personas"))).glob("*.toml"))
    if own is not None:
        own_paths = _files_in(own) if own.is_dir() else [own]
        if not own_paths:
            raise InputError(f"{own} holds no persona (.toml) file")
        paths += own_paths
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
