"""Reference data that lives beside the checkout, in ../shared."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not beside this checkout")
    return path


def golden(name):
    return json.loads(shared(f"golden/{name}.json").read_text())
