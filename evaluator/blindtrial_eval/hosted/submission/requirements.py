"""A submission's `requirements.txt`, and whether some installed libraries satisfy it."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import Distribution

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from blindtrial_envs.errors import InputError
from blindtrial_eval.hosted.submission.contents import Contents
from blindtrial_eval.spec.runtime import MAX_PINS, read_requirement

REQUIREMENTS = "requirements.txt"
_MAX_BYTES = 2**17
_COMMENT = re.compile(r"(^|\s)#.*")
# The sandbox has its own Blindtrial, however `pip freeze` writes the team's.
_OURS = re.compile(r"blindtrial(?![\w.-])|-e\s.*[#&]egg=blindtrial(?![\w.-])", re.IGNORECASE)
_OURS_FOLLOWS = re.compile(r"# Editable .*\(blindtrial==", re.IGNORECASE)


def requirements_of(contents: Contents) -> list[str]:
    """Windows ignores letter case, and hides the second ending that Notepad adds."""
    return [
        requirement
        for name, file in contents.files.items()
        if name.lower() in (REQUIREMENTS, f"{REQUIREMENTS}.txt")
        for requirement in parse_requirements(file.head(_MAX_BYTES))
    ]


def parse_requirements(data: bytes) -> list[str]:
    r"""Names, extras and versions. Anything else is refused, by its line.

    >>> parse_requirements("Torch >= 2  # CPU\r\nblindtrial==0.1.0\r\n".encode("utf-16"))
    ['torch>=2']
    """
    if len(data) > _MAX_BYTES:
        raise InputError(f"{REQUIREMENTS} is larger than {_MAX_BYTES // 1024} KiB.")
    # PowerShell's `>` writes UTF-16. Only a comment can hold anything but ASCII.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = data.decode("utf-16" if wide else "utf-8-sig", errors="replace").splitlines()
    found, ours_follows = [], False
    for number, line in enumerate(map(str.strip, lines), 1):
        if not (written := _COMMENT.sub("", line).strip()):
            ours_follows |= bool(_OURS_FOLLOWS.match(line))
            continue
        try:
            if not (_OURS.match(written) or (ours_follows and written.startswith("-e"))):
                found.append(read_requirement(" ".join(written.split())))
        except ValueError as error:
            raise InputError(f"In {REQUIREMENTS}, line {number}: {error}.") from None
        ours_follows = False
    if len(found) > MAX_PINS:
        raise InputError(f"{REQUIREMENTS} names more than {MAX_PINS:,} packages.")
    return list(dict.fromkeys(found))


def by_name(distributions: Iterable[Distribution]) -> dict[str, Distribution]:
    """The first of each name, as Python would import it."""
    found: dict[str, Distribution] = {}
    for own in distributions:
        found.setdefault(canonicalize_name(own.name or ""), own)
    return found


def unmet(requirements: Sequence[str], installed: Mapping[str, Distribution]) -> list[str]:
    """Each requirement that is not satisfied, with why. Only metadata is read."""
    reasons = (
        (own, next(_faults(Requirement(own), installed, set()), None)) for own in requirements
    )
    return [f"{own} ({reason})" for own, reason in reasons if reason]


def _faults(
    wanted: Requirement, installed: Mapping[str, Distribution], seen: set[Requirement]
) -> Iterator[str]:
    seen.add(wanted)
    if (found := installed.get(name := canonicalize_name(wanted.name))) is None:
        yield f"there is no {name}"
    elif not wanted.specifier.contains(found.version, prereleases=True):
        yield f"{name} is {found.version}"
    elif wanted.extras:
        for needed in _added_by(wanted.extras, found):
            if needed not in seen:
                yield from _faults(needed, installed, seen)


def _added_by(extras: set[str], package: Distribution) -> Iterator[Requirement]:
    for line in package.requires or ():
        try:
            needed = Requirement(line)
        except InvalidRequirement:
            continue
        marker = needed.marker
        plain = marker is None or marker.evaluate({"extra": ""})
        if marker and not plain and any(marker.evaluate({"extra": own}) for own in extras):
            yield needed
