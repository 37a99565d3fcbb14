"""The kinds of value in a competition file, and the plain words in which they are refused."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from blindtrial_envs.errors import SpecError, suggest
from blindtrial_envs.thetas.notation import printable

_MAX_PROBLEMS = 20


class Section(BaseModel):
    """A table of the file. Nothing is coerced, and an unknown key names the nearest known one."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, written: Any) -> Any:
        if isinstance(written, dict):
            known = {field.alias or name: field for name, field in cls.model_fields.items()}
            offered = [key for key, field in known.items() if field.repr]
            if unknown := [key for key in written if key not in known][:_MAX_PROBLEMS]:
                raise SpecError(
                    {printable(key): f"unknown key; {suggest(key, offered)}" for key in unknown}
                )
        return written


def read_moment(written: Any) -> datetime:
    """Read a date and time that has a zone; without one it means another instant everywhere.

    >>> read_moment("2027-03-01 13:00+01:00").isoformat()
    '2027-03-01T12:00:00+00:00'
    """
    try:
        moment = written
        if type(written) is str:
            moment = datetime.fromisoformat(re.sub(" ?(UTC|GMT)$", "Z", written.strip().upper()))
        if isinstance(moment, datetime) and moment.tzinfo:
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"expected a date, a time and a zone, such as 2027-03-01T12:00:00Z or "
        f"2027-03-01T13:00:00+01:00, not {printable(written)}"
    )


def _check_year(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 3000:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    # Joiners are part of several scripts and of emoji.
    visible = text.replace("\u200c", "").replace("\u200d", "").strip()
    if not visible or not visible.isprintable():
        raise ValueError("expected visible text without control characters")
    return text


def _check_slug(text: str) -> str:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]*", text):
        raise ValueError(f"{text!r} goes into addresses, so use only letters, digits, - and _")
    return text


AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
# TOML reads 1e6 as a float.
Whole = BeforeValidator(lambda x: int(x) if type(x) is float and x.is_integer() else x)
Moment = Annotated[datetime, BeforeValidator(read_moment), AfterValidator(_check_year)]
Minutes = Annotated[float, Field(ge=0, le=60 * 24 * 30)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]
Title = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]
Slug = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_check_slug)]
SeriesName = Annotated[Slug, AfterValidator(lambda name: name.lower())]


def problems_of(errors: Any) -> dict[str, str]:
    """Turn pydantic's list of errors into a fault for each place."""
    problems: dict[str, str] = {}
    for error in errors[:_MAX_PROBLEMS]:
        place = "".join(
            f"[{x}]" if isinstance(x, int) else f".{printable(x)}" for x in error["loc"]
        )
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, SpecError):
            problems |= {f"{place}.{key}": fault for key, fault in cause.problems.items()}
        elif isinstance(cause, ValueError):
            problems[place] = str(cause)
        elif error["type"] == "missing":
            problems[place] = "is missing"
        elif error["type"] == "list_type" and isinstance(error["input"], dict):
            problems[place] = f"expected a list; in TOML, head each item [[{place.lstrip('.')}]]"
        elif error["type"] in ("too_short", "too_long"):
            problems[place] = error["msg"].replace("List should have", "expected")
        elif error["type"] in ("model_type", "model_attributes_type", "dict_type"):
            problems[place] = f"expected a table of keys, not {error['input']!r:.60}"
        else:
            expected = error["msg"].replace("Input should be", "expected")
            problems[place] = f"{expected}, not {error['input']!r:.60}"
    return {place.lstrip(".") or "top level": fault for place, fault in problems.items()}


def spec_error(error: ValidationError) -> SpecError:
    return SpecError(problems_of(error.errors()))
