"""Movement, the referee and sight, against figures worked out by hand."""

import pytest
from pytest import approx

from blindtrial_envs.domains.keepaway.physics import collide, kick_rate, move_all
from blindtrial_envs.domains.keepaway.referee import judge
from blindtrial_envs.domains.keepaway.sight import glimpse, seen_distance, update_beliefs
from blindtrial_envs.domains.keepaway.state import OUT, PLAYING, TAKEN, TIME_UP
from tests.support.keepaway import HIGHEST, LOWEST, MIDDLE, body, game, towards

pytestmark = pytest.mark.usefixtures("chosen_draws")
FAR = 50j


def after(player, ball=FAR, cycles=1, share=MIDDLE, noise=0.0, **command):
    """The player and the ball, once the player has repeated a command."""
    played = game(ball, [player], [-FAR], actuator_noise=noise)
    vars(played.commands[1]).update(command)
    for _ in range(cycles):
        move_all(played, share)
    return played.world[1], played.world[0]


def test_full_dashes_cover_0_6_then_0_84_and_settle_at_a_metre_a_cycle():
    assert after(body(facing=90), dash=100)[0].position == approx(0.6j)
    assert after(body(), cycles=2, dash=250)[0].position == approx(0.6 + 0.84)
    assert after(body(), cycles=30, dash=100)[0].velocity == approx(0.4 * 1.0)
    assert after(body(pace=0.5), cycles=30, dash=-100)[0].velocity == approx(-0.4 * 0.5)


def test_a_players_speed_is_capped():
    assert after(body(velocity=1), dash=100)[0].position == approx(1.2)


def test_a_moving_player_turns_less():
    assert after(body(), turn=90)[0].facing == approx(1j)
    assert after(body(velocity=0.4), turn=400)[0].facing == approx(towards(180 / 3))


@pytest.mark.parametrize(
    ("ball", "share"), [(0.385, 1), (1.085, 0.75), (-0.385, 0.75), (-1.085, 0.5), (0.735j, 0.75)]
)
def test_a_kick_is_weaker_behind_the_player_and_further_off(ball, share):
    assert kick_rate(body(), ball) == approx(0.027 * share)


def test_a_kicked_ball_moves_and_then_slows():
    _, ball = after(body(), 0.385, kick=300j)
    assert (ball.position, ball.velocity) == approx((0.385 + 2.7j, 0.94 * 2.7j))
    assert after(body(), body(0.385, 2), kick=100)[1].position == approx(0.385 + 2.7)


def test_a_ball_out_of_reach_is_not_kicked():
    assert after(body(), 1.086, kick=100)[1].position == 1.086


def test_kicks_in_one_cycle_add_up():
    played = game(0, [body(-0.385)], [body(-1.085j, facing=90)])
    played.commands[1].kick, played.commands[2].kick = 10, 20j
    move_all(played, MIDDLE)
    assert played.world[0].position == approx(0.27 + 0.75 * 0.54j)


@pytest.mark.parametrize(("share", "noise", "sign"), [(HIGHEST, 1, 1), (LOWEST, 2, -2)])
def test_noise_is_in_proportion_to_speed_and_to_the_turn(share, noise, sign):
    player, ball = after(body(velocity=0.2), body(FAR, 2), share=share, noise=noise, turn=100)
    assert player.position == approx(0.2 + sign * 0.02 * (1 + 1j))
    assert ball.position == approx(FAR + 2 + sign * 0.1 * (1 + 1j))
    assert player.facing == approx(towards((100 + sign * 10) / 2))


def test_bodies_that_overlap_are_set_apart_and_rebound():
    world = [body(5.1, 1), body(5), body(0, 0.3), body(0.2j, -0.1j), body(9, 1)]
    collide(world, 5)
    assert [x.position for x in world] == approx([5.2425, 4.8575, -0.2j, 0.4j, 9])
    assert [x.velocity for x in world] == approx([-0.1, 0, -0.03, 0.01j, 1])


def test_players_on_one_spot_are_set_apart():
    world = [body(FAR), body(1), body(1)]
    collide(world, 3)
    assert abs(world[1].position - world[2].position) == approx(0.6)


def test_a_fast_ball_passes_through_a_player():
    assert after(body(1), body(0, 2))[1].position == 2


@pytest.mark.parametrize(
    ("ball", "fields", "ending"),
    [
        (9.99 - 9.99j, {}, PLAYING),
        (10, {}, OUT),
        (-10j, {"taken_for": 4}, OUT),
        (10, {"field_size": 21}, PLAYING),
        (0, {"taken_for": 3}, PLAYING),
        (0, {"taken_for": 4}, TAKEN),
        (0, {"clock": 3000}, TIME_UP),
    ],
)
def test_how_an_episode_ends(ball, fields, ending):
    judge(played := game(ball, [30], [-30], **fields))
    assert played.ending == ending


@pytest.mark.parametrize(("keeper", "taker", "count"), [(0.5, 1.08, 3), (1.08, 1.1, 0), (2, 2, 2)])
def test_takers_add_to_the_count_keepers_clear_it_and_a_loose_ball_leaves_it(keeper, taker, count):
    judge(played := game(0, [keeper], [-taker], taken_for=2))
    assert played.taken_for == count


@pytest.mark.parametrize(
    ("distance", "seen"), [(1.04, 1.0), (9.6, 10.0), (10.45, 10.0), (10.55, 11.0), (21, 20.1)]
)
def test_distance_is_rounded_in_its_logarithm(distance, seen):
    assert seen_distance(distance, 1.0) == approx(seen)
    assert seen_distance(distance, 1e-320) == approx(distance)


def test_bearing_and_velocity_are_rounded():
    viewer = body(1, velocity=0.1, facing=10.2)
    # It recedes at 0.052 of its distance and swings at 1.146°, which look like 0.06 and 1.1°.
    ball = body(1 + 10.4 * towards(40.6), 0.1 + 10.4 * (0.052 + 0.02j) * towards(40.6))
    position, velocity = glimpse(viewer, ball, 1.0)
    assert position == approx(1 + 10 * towards(40.2))
    assert velocity == approx(0.1 + 10 * (0.06 + 0.0191986j) * towards(40.2))


@pytest.mark.parametrize(("share", "velocity"), [(0.45, 0), (0.55, 0.6)])
def test_a_velocity_30_m_away_is_missed_half_the_time(share, velocity):
    played = game(30, [0], [5j], sight_noise=1.0)
    played.world[0].velocity = 0.6
    update_beliefs(played, share)
    assert played.beliefs[1, 0].velocity == approx(velocity)


def test_without_sight_only_the_kicker_knows_of_a_kick():
    played = game(0.385, [0, body(9, 0.4)], [-9], stale_sight=True, clock=3)
    played.commands[1].kick = 100
    move_all(played, MIDDLE)
    update_beliefs(played, MIDDLE)
    assert [view[0].position for view in played.beliefs[1:]] == approx([3.085, 0.385, 0.385])
    assert played.beliefs[3, 2].position == approx(9.4)
    played.clock = 4
    update_beliefs(played, MIDDLE)
    assert played.beliefs[3, 0].position == approx(3.085)


@pytest.mark.parametrize(("taker", "believed"), [(5, [1, 1, 0]), (1, [1, 0, 1])])
def test_a_ball_that_an_opponent_has_seems_at_rest_unless_it_is_in_reach(taker, believed):
    update_beliefs(played := game(body(0, 1), [-1, 8j], [taker]), MIDDLE)
    assert [view[0].velocity for view in played.beliefs[1:]] == believed
