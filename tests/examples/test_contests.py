"""Each file in examples/contests goes from `create` to a board known by hand, and a bundle."""

from importlib.metadata import version

import numpy as np
import pytest

import blindtrial
from blindtrial_eval.spec.reading import read_structure
from tests.support.bundles import revealed_bundle, verified
from tests.support.rankings import column
from tests.support.shared import ROOT

FOLDER = ROOT / "examples" / "contests"
AGENTS = (
    (FOLDER / "pool.py").read_text()
    + """
import time

import numpy as np

def gentle(seen):
    return np.float32([0.5 * (seen[1] - seen[0]), 0]).clip(0, 1)

def tense(seen):
    return gentle(seen) + np.float32(0.5)

def limp(seen):
    return np.float32([0, 0])

def uncontrolled(seen):
    return np.float32([0.5, 0])

def storing(seen):
    return np.float32([0.5, 1 / 3 if seen[0] < 18 else 0])

def still(seen):
    return np.float32([0])

def jumping(seen):
    return seen[1:]

def pondering(seen):
    "It thinks for 30 ms once it has moved, which no rehearsal shows it."
    until = time.process_time() + 0.03 * (seen[0] == 0.0625)
    while time.process_time() < until:
        pass
    return np.float32([0.0625])

def along_walls(seen):
    return 1 if seen["image"][3, 5, 0] == 2 else 2

def spinning(seen):
    return 0

def stacking(seen):
    return 0

def trapping(seen):
    moves = sensible_moves(seen)
    free = [c for c in (3, 4, 2) if c in moves and not seen["observation"][:, c].any()]
    return (free or moves)[0]
"""
)


@pytest.fixture
def contest(server, tmp_path):
    """Plays a file at a small size, and returns its board and each agent's result."""
    (tmp_path / "agents.py").write_text(AGENTS)

    def play(name, order, lanes=2, **changes):
        file = read_structure(FOLDER / f"{name}.toml")
        file["test"] = file.get("test", {}) | {"lanes": lanes}
        for task in file["tasks"]:
            task |= changes
            # The same versions are installed here, so nothing need be built.
            for requirement in task["runtime"].pop("requirements", []):
                package, pinned = requirement.split("==")
                assert version(package) == pinned
        with blindtrial.Client(server.url, server.admin_token) as organizer:
            slug, runs = organizer.create(file)["slug"], {}
            for agent in order:
                team, code = server.team(slug, agent), f"{tmp_path}/agents.py:{agent}"
                if file["test"].get("play") != "hosted":
                    runs[agent] = team.run(code, "test").run_id
                    continue
                with blindtrial.Client(server.url, team.token) as client:
                    runs[agent] = client.submit(slug, code, stage="test")["run"]["id"]
                    client.wait(runs[agent])
            verified(revealed_bundle(server, slug, tmp_path))
            board = server.board(slug, "test")
            assert column(board, "place") == {agent: i + 1 for i, agent in enumerate(order)}
            return board, {agent: organizer.result(run) for agent, run in runs.items()}

    return play


@pytest.mark.pinned
def test_success_and_then_effort(contest):
    # Both that pull close a tenth of the gap or more in each step: 0.9 ** 30 is below 0.05.
    board, _ = contest("myochallenge", ["gentle", "tense", "limp"], episodes=2)
    gentle, tense, limp = column(board, "metrics").values()
    assert (gentle["success"], tense["success"], limp) == (1, 1, {"success": 0, "effort": 0})
    assert gentle["effort"] < 0.125 and tense["effort"] > 0.25


@pytest.mark.pinned
def test_weighted_and_normalized_costs(contest):
    _, results = contest("citylearn", ["storing", "uncontrolled"], episodes=1)
    # Storing draws 6 kWh more, over 18 hours, and serves the whole cut.
    costs = {"uncontrolled": 0.1 + 0.3 + 0.3, "storing": 0.1 * 24 / 21 + 0.3 * 7 / 6}
    discomfort = results["storing"].metrics["house"]["discomfort"]
    for agent, cost in costs.items():
        assert results[agent].scores["house"] == pytest.approx(-cost - 0.3 * discomfort)


@pytest.mark.pinned
def test_a_constraint_and_a_deadline(contest, hosting):
    order = ["still", "jumping", "pondering"]
    board, results = contest("air-hockey", order, episodes=2, theta={"reach": 0.2})
    assert column(board, "mean") == {"still": 0, "jumping": 1, "pondering": None}
    assert column(board, "broken") == {"still": 0, "jumping": 2, "pondering": 0}
    assert list(results["pondering"].failures["defend"].values()) == ["step_limit"] * 2


@pytest.mark.pinned
def test_held_out_levels(contest, hosting):
    small = {"steps": 10, "probes": {"episodes": 2}, "max_episode_steps": 30}
    board, results = contest("procgen", ["along_walls", "spinning"], lanes=1, **small)
    # A lap of the empty room passes its goal within 20 steps, and each step costs 0.9 / 144.
    room = results["along_walls"].metrics["room"]
    assert min(room["seen_levels"], results["along_walls"].scores["room"]) >= 0.875
    assert room["gap"] == pytest.approx(room["seen_levels"] - results["along_walls"].scores["room"])
    assert column(board, "metrics")["spinning"] == {"seen_levels": 0, "gap": 0}


@pytest.mark.pinned
def test_a_hidden_pool(contest, hosting):
    # All block a stack. Three in the middle of the bottom row beats `left` and `right` from either
    # seat, and usually the wanderer.
    _, results = contest("connectx", ["trapping", "stacking"], episodes=4)
    assert np.all(results["stacking"].scores["four"] == -1)
