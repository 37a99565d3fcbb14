"""The public names, commands, routes and file formats are those that were pinned."""

import importlib

import pytest

from tests.release.pinning import changes, read_pin
from tests.release.schemas import openapi_facts
from tests.release.surfaces import SURFACES


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.pinned
def test_the_surface_is_as_pinned(name):
    if any(found := changes(read_pin(name), set(SURFACES[name]()))):
        pytest.fail(f"The surface differs from pins/{name}.txt.\n\n{found}", pytrace=False)


@pytest.mark.parametrize("path", ["blindtrial", "blindtrial.agents"])
def test_a_module_shows_only_its_public_names(path):
    module = importlib.import_module(path)
    assert dir(module) == sorted(module.__all__)
    assert all(getattr(module, name).__doc__ for name in module.__all__)


def facts(asked, needs, shown, has):
    """Of one route, whose body and reply have these fields and types."""

    def content(name):
        return {"content": {"application/json": {"schema": {"$ref": f"#/{name}"}}}}

    def model(fields, required):
        kinds = {
            name: {"anyOf": [{"type": t} for t in own.split()]} for name, own in fields.items()
        }
        return {"type": "object", "properties": kinds, "required": list(required)}

    post = {"operationId": "f", "requestBody": content("In"), "responses": {"200": content("Out")}}
    models = {"In": model(asked, needs), "Out": model(shown, has)}
    return set(openapi_facts({"paths": {"/f": {"post": post}}, "components": {"schemas": models}}))


@pytest.mark.parametrize(
    ("change", "breaks"),
    [
        ({"asked": {"a": "string", "b": "string"}}, False),
        ({"asked": {"a": "string", "b": "string"}, "needs": "ab"}, True),
        ({"asked": {"a": "string null"}}, False),
        ({"asked": {"a": "number"}}, True),
        ({"needs": ""}, False),
        ({"shown": {"x": "string", "y": "string"}, "has": "xy"}, False),
        ({"shown": {"x": "string null"}}, True),
        ({"shown": {"y": "string"}, "has": "y"}, True),
        ({"has": ""}, True),
    ],
)
def test_a_break_is_told_from_an_addition(change, breaks):
    before = {"asked": {"a": "string"}, "needs": "a", "shown": {"x": "string"}, "has": "x"}
    found = changes(facts(**before), facts(**before | change))
    assert any(found) and bool(found.breaks) == breaks
