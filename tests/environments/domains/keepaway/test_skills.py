"""The players' skills and the state variables, against figures worked out by hand."""

import math

import pytest
from pytest import approx

from blindtrial_envs.domains.keepaway.interception import chase, fastest_keeper, intercept, quickest
from blindtrial_envs.domains.keepaway.kicks import (
    freeze,
    hold,
    pass_speed,
    pass_to,
    place,
    set_velocity,
)
from blindtrial_envs.domains.keepaway.moves import dash_power, run_to, turn_moment
from blindtrial_envs.domains.keepaway.physics import move_all
from blindtrial_envs.domains.keepaway.players import keeper_command, taker_command
from blindtrial_envs.domains.keepaway.positioning import marking_point, open_point, takers_in_cone
from blindtrial_envs.domains.keepaway.variables import describe
from tests.support.keepaway import MIDDLE, body, game, towards

pytestmark = pytest.mark.usefixtures("chosen_draws")


def obey(played, player, command):
    own = played.commands[player]
    own.dash, own.turn, own.kick = command
    move_all(played, MIDDLE)
    return played.world[0]


def test_a_turn_and_a_dash_allow_for_the_players_speed():
    assert (turn_moment(0.2, 30), turn_moment(0.4, -90)) == approx((60, -180))
    assert dash_power(0.1, 1, 1.0, 0.4 + 7j, 1) == approx(50)
    assert dash_power(0, 1j, 1.0, -0.42j, 2) == approx(-50)
    assert dash_power(0.9, 1, 1.0, 20, 1) == approx(50)


def test_a_runner_dashes_within_7_degrees_turns_beyond_and_brakes_to_turn_about():
    assert run_to(body(), 9 * towards(6)) == (100, 0, 0)
    assert run_to(body(), 9 * towards(8)) == approx((0, 8, 0))
    assert run_to(body(velocity=0.4), -9) == approx((-0.4 / 0.006, 0, 0))


def test_a_kick_sets_the_velocity_or_else_its_direction():
    assert set_velocity(body(), body(0.385, 0.27j), 1.35) == approx(50 - 10j)
    assert set_velocity(body(), body(0.385, 1.35j), 2.7) == approx(100 * towards(-30))
    assert set_velocity(body(), body(-1.085, 2j), 2.7) == approx(-100j)


def test_freezing_stops_the_ball_or_draws_it_in():
    assert freeze(body(), body(0.385, 0.54j)) == approx(-20j)
    assert freeze(body(), body(1.085)) == approx((0.7595 - 1.085) / 0.02025)


def test_a_ball_too_fast_to_place_is_frozen():
    assert place(body(), body(0.385, 2.5), -1, 0.7) == approx(-2.5 / 0.027)


@pytest.mark.parametrize(
    ("taker", "side"), [(body(-3, facing=20), -45), (body(-3, facing=-20), 45), (body(-6), 90)]
)
def test_the_ball_is_held_away_from_a_near_taker(taker, side):
    played = game(-0.5, [body(facing=90)], [taker], holder=1)
    ball = obey(played, 1, keeper_command(played, 1))
    assert ball.position == approx(0.875 * towards(side))


def test_a_holder_with_the_ball_in_place_turns_to_the_goal():
    played = game(0.7, [body(facing=40)], [9])
    assert hold(played, played.world, 1, 0.7) == approx((0, -40, 0))


@pytest.mark.parametrize("distance", [3, 8, 14, 20])
def test_a_pass_arrives_at_1_2_m_a_cycle(distance):
    assert pass_speed(distance) == approx(1.2 + 0.064 * distance, rel=0.035)
    played = game(0.4, [0, 30j], [-9])
    ball = obey(played, 1, (0, 0, pass_to(played, played.world, 1, 0.4 + distance)))
    while (ball.position + ball.velocity).real < 0.4 + distance:
        obey(played, 1, (0, 0, 0))
    # Its speed as it gets there, which whole cycles leave a little higher.
    assert 1.2 - 1e-9 < ball.velocity.real < 1.2 / 0.94**2


@pytest.mark.parametrize(("taker", "teed_up"), [(9, True), (-1 + 2j, False)])
def test_a_weak_pass_is_teed_up_unless_a_taker_is_close(taker, teed_up):
    # From here a pass of 14 m needs a power of 122.
    played = game(1.05j, [0], [taker])
    ball = obey(played, 1, (0, 0, pass_to(played, played.world, 1, 14 + 1.05j)))
    assert ball.position == approx(0.497 if teed_up else 1.72125 + 1.05j)


def test_a_pass_that_would_land_on_the_passer_goes_beyond():
    played = game(-1, [body(facing=180)], [9j])
    assert obey(played, 1, (0, 0, pass_to(played, played.world, 1, 1))).position == approx(0.385)


def test_a_chaser_turns_only_when_well_off_course():
    assert chase(0, 1, 1.0, 5 + 0.9j, 5) == (100, 0, 0)
    assert chase(0, 1, 1.0, 5 + 5j, 5) == approx((0, 45, 0))
    assert chase(0, 1, 1.0, 15 + 2j, 15) == (100, 0, 0)
    assert chase(0, 1, 1.0, -2, 2) == (-100, 0, 0)
    assert chase(0, 1, 1.0, -3, 3) == approx((0, 180, 0))


@pytest.mark.parametrize(("facing", "cycles"), [(0, 5), (90, 6)])
def test_a_ball_5_m_off_takes_five_dashes_and_any_turn(facing, cycles):
    # Dashes cover 0.6, 1.44, 2.38, 3.35 and 4.34 m, and the reach is 1.085 m.
    assert quickest([body(facing=facing)], 0, 1, 5, 0, 30) == (0, cycles)
    assert quickest([body(facing=facing)], 0, 1, 5, 0, cycles - 1)[0] == -1


@pytest.mark.parametrize("facing", [0, 100, 200])
def test_a_player_cuts_off_a_rolling_ball_about_when_it_expects_to(facing):
    played = game(body(-8 + 5j, 1.2), [body(facing=facing)], [-40])
    me, ball = played.world[1], played.world[0]
    _, expected = quickest(played.world, 1, 2, ball.position, ball.velocity, 30)
    cycles = 0
    while abs(ball.position - me.position) > 1.085 and cycles < 30:
        obey(played, 1, intercept(played, played.world, 1))
        cycles += 1
    assert expected <= cycles <= expected + 3 < 13


def test_a_receiver_waits_for_the_ball_unless_a_taker_is_near():
    calm, pressed = (game(body(2.4j, -1j), [body(facing=90)], [taker]) for taker in (9, 2))
    assert intercept(calm, calm.world, 1) == approx((0, -90, 0))
    assert intercept(pressed, pressed.world, 1) == (100, 0, 0)


@pytest.mark.parametrize(("taker", "fastest"), [(-9j, 2), (2, 1)])
def test_the_fastest_keeper_is_the_receiver_unless_a_taker_is_in_the_way(taker, fastest):
    played = game(body(0, 2), [-2, body(12, facing=180)], [taker])
    assert fastest_keeper(played, played.world)[0] == fastest


@pytest.mark.parametrize(
    ("taker", "inside"), [(5 + 1.4j, 1), (5 - 1.6j, 0), (-1, 0), (10.5, 0), (9.9 + 2j, 0)]
)
def test_the_passing_cone(taker, inside):
    played = game(0, [0], [taker])
    assert takers_in_cone(played, played.world, 0, 10) == inside


def test_a_keeper_goes_to_the_emptiest_point_that_a_pass_could_reach():
    source = -7 - 7j
    free, blocked = (game(source, [source, 0], [taker, -9 - 8j]) for taker in (-9 - 9j, -5 - 4j))
    assert open_point(free, free.world, 2, source) == approx(7 + 7j)
    assert open_point(blocked, blocked.world, 2, source) == approx(7 + 3.5j)
    shut_in = game(-40, [-40, 0], [-39])
    assert open_point(shut_in, shut_in.world, 2, -40) == 0


def test_two_takers_charge_and_a_third_blocks_the_most_open_keeper():
    takers = [body(3, facing=180), body(4, facing=180), body(-8 + 6j)]
    played = game(0, [-0.5, 10, 10j], takers)
    assert marking_point(played, played.world, 1) == approx(6j)
    assert [taker_command(played, taker) for taker in (4, 5, 6)] == [(100, 0, 0)] * 3


def test_a_taker_holds_the_ball_close_while_the_other_looks_on():
    played = game(1j, [9], [0, body(-3 + 1j, facing=70)])
    assert taker_command(played, 3) == approx((0, -70, 0))
    assert obey(played, 2, taker_command(played, 2)).position == approx(0.595)


def test_the_13_variables_are_ordered_by_distance_from_the_holder():
    played = game(3 + 4j, [3 - 8j, 3 + 4j, -3 + 4j], [-5 - 2j, 3 + 1j])
    describe(played, 2)
    expected = [5, 6, 12, 3, 10, 5, math.sqrt(73), math.sqrt(10), math.sqrt(29)]
    expected += [math.sqrt(40), 9, math.degrees(math.atan(6 / 8)), 0]
    assert played.variables[:13] == approx(expected)
    assert (played.decider, played.ranked[1:6].tolist()) == (1, [2, 3, 1, 5, 4])
