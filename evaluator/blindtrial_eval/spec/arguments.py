"""Checks on the arguments that several public functions take."""

from numbers import Integral
from typing import Any

from blindtrial_envs.errors import InputError, suggest

# Not taken from the competition file's model, so that remote play need not import pydantic.
STAGES = ("practice", "validation", "test")


def check_stage(stage: str) -> None:
    if stage not in STAGES:
        raise InputError(f"There is no stage {stage!r}; {suggest(stage, STAGES)}")


def whole_number(name: str, value: Any, low: int, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)
