"""Reference data that lives beside the checkout, in ../shared, and what to do without it."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(what):
    """Skip a test that lacks something, except in CI."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        missing(f"../shared/{name} is not beside this checkout")
    return path


def golden(name):
    return json.loads(shared(f"golden/{name}.json").read_text())
