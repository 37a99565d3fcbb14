"""`[tasks.runtime]`: the packages and the files that a task's environment needs."""

import re
from typing import Annotated, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, model_validator

from blindtrial_envs.errors import SpecError
from blindtrial_eval.files.file_sets import check_name
from blindtrial_eval.spec.fields import Section

MAX_REQUIREMENTS = 200
MAX_PINS = 1000
MAX_NAMED_FILES = 1000

# Leaves out addresses, paths, markers, comments and a second line.
_PLAIN = re.compile(r"[A-Za-z0-9._\-\[\],<>=!~*+() ]{1,200}")
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|gz|bz2|xz|lz|lzma|zst|txt)$", re.IGNORECASE)
_PIN = re.compile(r"[a-z0-9-]+==[a-z0-9.!+]+")


def read_requirement(written: str) -> str:
    """Anything more than a name, extras and versions could make an installer run code.

    >>> read_requirement("Highway_Env [b, a] >= 1.8, < 2")
    'highway-env[a,b]<2,>=1.8'
    """
    try:
        found = Requirement(written) if _PLAIN.fullmatch(written) else None
    except InvalidRequirement:
        found = None
    # `packaging` lets a name end in "_", but refuses the "-" that this is stored as.
    is_whole = found and all(name[-1].isalnum() for name in (found.name, *found.extras))
    if not (found and is_whole) or "===" in written or _ARCHIVE.search(found.name):
        raise ValueError(
            "expected a package's name, with extras and versions at most, such as "
            f'"gymnasium[mujoco]>=1.1", not {written!r:.80}; addresses, paths, options and '
            "markers are not accepted"
        )
    extras = ",".join(sorted({canonicalize_name(extra) for extra in found.extras}))
    return f"{canonicalize_name(found.name)}{f'[{extras}]' if extras else ''}{found.specifier}"


def _read_pin(written: str) -> str:
    if not _PIN.fullmatch(pin := read_requirement(written)):
        raise ValueError(f'expected one exact version, such as "numpy==2.1.0", not {written!r}')
    return pin


Requirements = Annotated[
    list[Annotated[str, AfterValidator(read_requirement)]], Field(max_length=MAX_REQUIREMENTS)
]
Pins = Annotated[list[Annotated[str, AfterValidator(_read_pin)]], Field(max_length=MAX_PINS)]
FileNames = Annotated[
    list[Annotated[str, AfterValidator(check_name)]], Field(max_length=MAX_NAMED_FILES)
]


class RuntimeSpec(Section):
    requirements: Requirements = Field(default_factory=list)
    files: FileNames = Field(default_factory=list)
    share: bool | None = None
    # The version of every package, which a server settles when it creates the competition.
    pins: Pins | None = None
    # Covers the name and the bytes of every file. Whoever reads the files fills it in.
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    # Marks what `blindtrial fetch` writes in place of files that are not shared.
    withheld: bool | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.files and not self.digest:
            fault = (
                "were not sent. `blindtrial create` sends them; with the plain API, POST a zip of "
                "them to /runtime-files, and give its `digest` beside `files`"
            )
            raise SpecError({"files": fault})
        if self.digest and not self.files:
            raise SpecError({"files": "is missing; name the files that `digest` stands for"})
        if self.pins and not self.requirements:
            raise SpecError({"pins": "only settle the versions of requirements; there are none"})
        return self

    def is_shared(self, methodology: str) -> bool:
        """Whether competitors get the files before the reveal."""
        return methodology != "secret" if self.share is None else self.share
