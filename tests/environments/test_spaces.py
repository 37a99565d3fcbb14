"""Layouts, and that no other module asks what kind a space is."""

import ast
import json
import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from blindtrial_envs.errors import ActionError
from blindtrial_envs.spaces import (
    Leaf,
    action_layout,
    observation_layout,
    space_from_json,
    to_wire,
)

ROOT = Path(__file__).parents[2]
THREE, FOUR_REALS = Discrete(3), Box(-1, 1, (4,))
SPACES = [THREE, FOUR_REALS, Box(0, 1, ()), Box(-np.inf, 2, (2, 3))]
KINDS = {name for name, x in vars(gymnasium.spaces).items() if isinstance(x, type)} - {"Space"}


@pytest.mark.parametrize(
    ("layout", "dtype", "shape", "wire_bytes"),
    [
        (observation_layout(THREE), np.int64, (), 4),
        (action_layout(THREE), np.int32, (), 4),
        (observation_layout(Box(0, 1, (2, 3))), np.float32, (2, 3), 24),
        (action_layout(FOUR_REALS), np.float32, (4,), 16),
    ],
)
def test_leaves_and_sizes(layout, dtype, shape, wire_bytes):
    assert layout.leaves == (Leaf((), np.dtype(dtype), shape),)
    assert layout.wire_bytes == wire_bytes
    blank = layout.blank(5)
    assert (blank.dtype, blank.shape, blank.nbytes) == (dtype, (5, *shape), 5 * layout.nbytes)


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_observations_survive_a_kernel_and_the_wire(space):
    layout = pickle.loads(pickle.dumps(observation_layout(space)))
    buffer = layout.sample(np.random.default_rng(0), 5)
    rows, sent = layout.to_rows(buffer), to_wire(buffer).tobytes()
    assert rows.shape == (5, layout.width) and sent == rows.astype("<f4").tobytes()
    for again in (layout.from_rows(rows.astype(np.float32)), layout.from_wire(b"xx" + sent, 2, 5)):
        np.testing.assert_array_equal(again, buffer, strict=True)
    assert all(np.asarray(member) in space for member in layout.for_lanes(buffer))
    assert space_from_json(json.loads(json.dumps(layout.to_json(), allow_nan=False))) == space


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", ">i4", "i8", "u8", "f2", "f8"])
def test_labels_of_any_type_become_int32(dtype):
    layout = action_layout(Discrete(1000))
    given = np.array([1, 0], dtype)
    np.testing.assert_array_equal(layout.check_actions(given, 2), np.int32([1, 0]), strict=True)
    np.testing.assert_array_equal(layout.check_action(given[0]), np.int32([1]), strict=True)


def test_an_action_past_float32_stays_finite():
    actions = action_layout(FOUR_REALS).check_action([1e300, -1e300, 0, 1])
    assert actions.dtype == np.float32 and np.isfinite(actions).all()


@pytest.mark.parametrize(
    ("space", "actions", "cause"),
    [
        (THREE, [0], r"got \[1\], expected \[2\]"),
        (THREE, [0, 3], "Lane 1: unknown action 3"),
        (THREE, [-1, 0], "Lane 0: unknown action -1"),
        (THREE, np.int32([0, -1]), "Lane 1: unknown action -1"),
        (THREE, [0, 2**32], "Lane 1: unknown action"),
        (THREE, [0.5, 0], "unknown action 0.5"),
        (THREE, [np.nan, 0], "NaN"),
        (THREE, ["0", "1"], "must be numbers"),
        (FOUR_REALS, [[0] * 4, [0] * 3], "one shape"),
        (FOUR_REALS, [[0] * 4, [0, 0, np.inf, 0]], "Lane 1: .* infinity"),
    ],
)
def test_bad_actions_are_refused_with_their_cause(space, actions, cause):
    with pytest.raises(ActionError, match=cause):
        action_layout(space).check_actions(actions, 2)


def questions_about_kinds(source):
    """The lines that name a kind of space, other than to build one or in an annotation."""
    nodes = list(ast.walk(ast.parse(source)))
    kinds = {
        alias.asname or alias.name
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("gymnasium")
        for alias in node.names
        if alias.name in KINDS
    }
    allowed = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            allowed.update(ast.walk(annotation))

    def asks(node):
        match node:
            case ast.Name(name):
                return name in kinds
            case ast.Attribute(owner, name) if name in KINDS:
                return ast.unparse(owner).endswith("spaces")
            case ast.Attribute(owner, "n" | "nvec" | "low" | "high"):  # which only some kinds have
                return ast.unparse(owner).endswith("space")
            case ast.Compare(left, _, others):
                names = [x.value for x in (left, *others) if isinstance(x, ast.Constant)]
                return not {"Box", "Discrete"}.isdisjoint(names)
        return False

    return sorted({node.lineno for node in nodes if node not in allowed and asks(node)})


@pytest.mark.parametrize(
    ("line", "asks"),
    [
        ("isinstance(space, Box)", True),
        ("type(space) is Labels", True),
        ("isinstance(space, gymnasium.spaces.Dict | int)", True),
        ("task.action_space.n", True),
        ("written['type'] == 'Discrete'", True),
        ("def make(other: Box) -> Box: return Labels(3)", False),
    ],
)
def test_a_question_about_a_kind_is_found(line, asks):
    source = f"from gymnasium.spaces import Box, Discrete as Labels\n{line}"
    assert questions_about_kinds(source) == ([2] if asks else [])


def test_only_spaces_asks_what_kind_a_space_is():
    asking = {
        path.relative_to(ROOT).as_posix()
        for folder in ("environments", "evaluator", "client_sdk", "server")
        for path in (ROOT / folder).rglob("*.py")
        if questions_about_kinds(path.read_text(encoding="utf-8"))
    }
    # A starter kit copies this file, to be the competitor's own code.
    asking.remove("client_sdk/blindtrial/_client/kit/adapters.py")
    assert {path.rpartition("/")[0] for path in asking} == {"environments/blindtrial_envs/spaces"}
