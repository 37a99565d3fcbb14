"""`agent.toml`: which agent a submission holds, with its parameters and seed."""

from pathlib import Path
from typing import Annotated, Self

import tomli_w
from pydantic import Field, JsonValue, ValidationError, field_validator, model_validator

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.files.toml import load_toml
from blindtrial_eval.spec.fields import Section, Whole, spec_error

MANIFEST = "agent.toml"
MAX_MANIFEST_BYTES = 2**16

Word = Annotated[str, Field(max_length=10_000)]


class Manifest(Section):
    """Either `agent`, which is `file.py:Name`, `module:Name` or a reference agent, or `command`."""

    agent: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    command: Annotated[list[Word], Field(min_length=1, max_length=100)] | None = None
    params: dict[str, JsonValue] = Field(default_factory=dict)
    seed: Annotated[int, Field(ge=0, lt=2**63), Whole] = 0

    @field_validator("command", mode="before")
    @classmethod
    def _refuse_one_string(cls, written: object) -> object:
        if isinstance(written, str):
            raise ValueError('expected a list of words, such as ["node", "agent.js"]')
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.agent is None) == (self.command is None):
            raise SpecError({"agent": 'give either agent = "file.py:Name" or command = [...]'})
        if not (self.agent or "").isprintable() or "\0" in "".join(self.command or ()):
            raise SpecError({"agent" if self.agent else "command": "holds a control character"})
        return self

    @property
    def name(self) -> str:
        """A short name for people."""
        if self.agent:
            return self.agent.rpartition(":")[2][:100]
        words = " ".join(self.command or ())
        return "".join(letter if letter.isprintable() else " " for letter in words[:100])

    def as_toml(self) -> bytes:
        try:
            return tomli_w.dumps(self.model_dump(exclude_none=True)).encode()
        except ValueError as error:
            raise InputError(f"{MANIFEST} holds a value that cannot be written: {error}") from None


def parse_manifest(data: bytes) -> Manifest:
    try:
        return Manifest.model_validate(load_toml(data.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{MANIFEST} is not UTF-8 text; save it as UTF-8.") from None
    except ValidationError as error:
        raise InputError(f"In {MANIFEST}, {spec_error(error)}") from None
    except InputError as error:
        raise InputError(f"{MANIFEST} is not valid TOML: {error}") from None


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a folder that `unpack` has filled."""
    return parse_manifest((folder / MANIFEST).read_bytes())
