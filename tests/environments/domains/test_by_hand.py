"""One step of each domain's compiled loop, against Gymnasium or arithmetic that is shown here.

Nothing here needs recorded references, so a plain clone checks the physics too.
"""

import math

import gymnasium
import numpy as np
import pytest
from pytest import approx

from tests.support.lanes import act, open_lanes, states


def started(domain, lanes=1, **theta):
    opened = open_lanes(domain, lanes, theta=theta)
    opened.start()
    return opened


@pytest.mark.parametrize(
    ("before", "action", "after", "arrives"),
    [
        # v += 0.001 (a − 1) − 0.0025 cos 3x, and then x += v.
        ((0, 0.01), 2, (0.0085, 0.01 + 0.001 - 0.0025), False),
        ((-math.pi / 3, 0), 0, (-math.pi / 3 + 0.0015, -0.001 + 0.0025), False),
        # On the valley's floor cos 3x = 0, and 0.0695 + 0.001 is past the top speed.
        ((-math.pi / 6, 0.0695), 2, (-math.pi / 6 + 0.07, 0.07), False),
        ((-1.19, -0.05), 1, (-1.2, 0), False),  # the left wall stops it dead
        ((math.pi / 6, -0.02), 1, (math.pi / 6 - 0.02, -0.02), True),  # 0.5036, going backwards
        ((math.pi / 6, -0.03), 1, (math.pi / 6 - 0.03, -0.03), False),  # 0.4936
    ],
)
def test_mountain_car(before, action, after, arrives):
    lanes = started("mountain-car")
    states(lanes)[0] = before
    step = act(lanes, action)
    assert states(lanes)[0].tolist() == approx(after, abs=1e-12)
    assert (step.rewards[0], step.terminated[0]) == (-1, arrives)


@pytest.mark.parametrize("dynamics", ["book", "nips"])
def test_acrobot_moves_pays_and_ends_as_gymnasiums_does(dynamics):
    env = gymnasium.make("Acrobot-v1").unwrapped
    env.book_or_nips = dynamics
    before = np.random.default_rng(1).uniform(-1, 1, (60, 4)) * [3.1, 3.1, 6, 12]
    lanes = started("acrobot", 60, dynamics=dynamics)
    states(lanes)["motion"] = before
    step = act(lanes, np.arange(60) % 3)
    assert step.terminated.any() and not step.terminated.all()
    for lane, after in enumerate(states(lanes)["motion"]):
        env.state = before[lane]
        assert (step.rewards[lane], step.terminated[lane]) == env.step(lane % 3)[1:3]
        assert after == approx(env.state, abs=1e-9)


def test_acrobots_first_push_from_rest():
    """Hanging straight down, D1 = 0.25 + (1 + 0.25 + 1) + 2 = 4.5 and D2 = 0.75 + 1 = 1.75."""
    lower = 1 / (1.25 - 1.75**2 / 4.5)
    upper = -1.75 * lower / 4.5
    lanes = started("acrobot", start="fixed", dynamics="rl-library", gravity=0, time_step=0.004)
    act(lanes, 2)
    # Four substeps of 0.001 s each add to the rate, and then move by it: 1 + 2 + 3 + 4 = 10.
    expected = [upper * 10e-6, lower * 10e-6, upper * 0.004, lower * 0.004]
    assert states(lanes)["motion"][0] == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("before", "action", "after", "reward", "arrives"),
    [
        ((0.8, 0.2), 0, (0.85, 0.2), -1, False),
        ((0.03, 0.2), 1, (0, 0.2), -1, False),
        # A puddle costs 400 × (0.1 − the distance to its segment).
        ((0.2, 0.65), 2, (0.2, 0.7), -1 - 400 * (0.1 - 0.05), False),
        ((0.48, 0.41), 3, (0.48, 0.36), -1 - 400 * (0.1 - math.hypot(0.03, 0.04)), False),
        ((0.4, 0.75), 0, (0.45, 0.75), -1 - 2 * 400 * 0.1, False),  # where the two cross
        ((0.92, 0.96), 0, (0.97, 0.96), 0, True),
        ((0.92, 0.94), 0, (0.97, 0.94), -1, False),
    ],
)
def test_puddle_world(before, action, after, reward, arrives):
    lanes = started("puddle-world", move_noise=0)
    states(lanes)[0] = before
    step = act(lanes, action)
    assert states(lanes)[0].tolist() == approx(after)
    assert (step.rewards[0], step.terminated[0]) == (approx(reward), arrives)


def from_rest(push, drag):
    """The rate and the distance after ten substeps of x += 0.01 v, v += 0.01 (push − drag v).

    After n of them v = (push / drag)(1 − r^n), where r = 1 − 0.01 drag. x sums v for n < 10.
    """
    limit, left = push / drag, (1 - 0.01 * drag) ** 10
    return limit * (1 - left), limit * (0.1 - (1 - left) / drag)


def test_a_level_helicopter_feels_gravity_lift_wind_and_its_tail_rotor():
    lanes = started("helicopter", turbulence=0, wind_north=2, wind_east=-1)
    step = act(lanes, [0, 0, 0, 0.5])
    forward = from_rest(-0.18 * 2, 0.18)
    right = from_rest(-0.43 * -1 - 0.54, 0.43)
    down = from_rest(9.81 - 42.15 * 0.5, 0.49)
    expected = np.transpose([forward, right, down]).ravel()
    assert step.observations[0] == approx([*expected, 0, 0, 0, 0, 0, 0], rel=1e-6)
    assert step.rewards[0] == approx(-np.sum(expected**2))


@pytest.mark.parametrize(
    ("axis", "gain", "drag"), [(0, 33.04, 12.78), (1, -33.32, 10.12), (2, 70.54, 8.16)]
)
def test_each_of_a_helicopters_controls_turns_it_about_one_axis(axis, gain, drag):
    only = np.eye(3)[axis]
    seen = act(started("helicopter", turbulence=0), [*only / 4, 0.25]).observations[0]
    rate, angle = from_rest(gain / 4, drag)
    assert seen[6:9] == approx(only * rate, rel=1e-6)
    assert seen[9:] == approx(only * math.sin(angle / 2), rel=1e-6)


def test_a_helicopter_at_full_collective_crashes_in_its_second_step():
    """It climbs at 66 (1 − 0.9951^n) m/s after n substeps: 3.2 at 10, and past the limit at 20."""
    lanes = started("helicopter", turbulence=0)
    first, second = (act(lanes, [0, 0, 0, 1]) for _ in range(2))
    assert (first.terminated[0], second.terminated[0]) == (False, True)
    worst_step = 3 * (20**2 + 12.566**2 + 5**2) + math.sin(math.radians(15)) ** 2
    assert second.rewards[0] == approx(-worst_step * (6000 - 2))


every_keepaway = pytest.mark.parametrize(
    ("domain", "keepers"), [("keepaway", 3), ("keepaway-4v3", 4), ("keepaway-5v4", 5)]
)


def exact_game(domain, start):
    theta = {"field_size": 20, "sight_noise": 0, "actuator_noise": 0, "stale_sight": False}
    lanes = open_lanes(domain, theta=theta | {"start": start})
    return lanes, lanes.start(), states(lanes)["world"][0]


@every_keepaway
def test_a_keeper_needs_four_dashes_to_reach_the_ball(domain, keepers):
    """It stands at (−8.5, −8.5), facing the ball at (−6, −6), which is 2.5 √2 = 3.536 m away.

    Its reach is 1.085 m, so it must run 2.451 m. Dashes cover 0.6 + 0.84 + 0.936 = 2.376 m in three
    cycles, which is not quite enough.
    """
    _, step, world = exact_game(domain, "fixed")
    assert (step.elapsed[0], step.decider[0]) == (approx(0.4), 0)
    assert world["position"][0] == -6 - 6j
    assert abs(world["position"][1] - (-6 - 6j)) <= 1.085


@every_keepaway
def test_a_loose_ball_slows_and_rolls_out(domain, keepers):
    lanes, _, world = exact_game(domain, "fixed")
    world["position"][0], world["velocity"][0] = 5, 2
    step = act(lanes, 0)
    # It is at 7, at 8.88, and then past the line at 10.
    assert world["position"][0] == approx(5 + 2 * (1 + 0.94 + 0.94**2))
    assert (step.terminated[0], step.elapsed[0]) == (True, approx(0.3))


@every_keepaway
def test_keepaways_variables_are_the_benchmarks_distances_and_angles(domain, keepers):
    _, step, world = exact_game(domain, "random")
    players = world["position"][1 : 2 * keepers]
    holder = players[step.decider[0]]
    (_, *mates), takers = (
        sorted(team, key=lambda at: abs(at - holder)) for team in np.split(players, [keepers])
    )
    expected = [abs(holder)]
    expected += [abs(other - holder) for other in mates + takers]
    expected += [abs(other) for other in mates + takers]
    expected += [min(abs(taker - mate) for taker in takers) for mate in mates]
    expected += [
        min(abs(np.angle((taker - holder) / (mate - holder), deg=True)) for taker in takers)
        for mate in mates
    ]
    assert step.observations[0] == approx(expected, rel=1e-6)
