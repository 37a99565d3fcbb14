import math
from dataclasses import replace

import numpy as np
import pytest

from blindtrial_envs.drawing.film import ARTISTS, film_episode
from blindtrial_envs.drawing.shapes import Circle
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.rules import Rules
from blindtrial_envs.errors import InputError
from blindtrial_envs.registry import find_domain


def one_lane(domain, episodes=2, limit=30, **theta):
    rules = Rules(budget=episodes, max_episode_steps=limit)
    return Lanes(find_domain(domain), rules, [bytes(16)], [[theta]])


def always(action, steps):
    return [np.array([action], np.int32)] * steps


def walker(**theta):
    return one_lane("puddle-world", start="fixed", move_noise=0.0, **theta)


@pytest.mark.parametrize("domain", ARTISTS)
def test_every_artist_draws_inside_its_window(domain):
    lanes = one_lane(domain, limit=5)
    space = lanes.domain.action_space
    rest = np.zeros((1, *space.shape), np.float32 if space.shape else np.int32)
    film = film_episode(lanes, [rest] * 11)
    left, bottom, right, top = film.scenery.window
    assert len(film.frames) > 1
    for shape in [*film.scenery.shapes, *(s for frame in film.frames for s in frame.shapes)]:
        for x, y in [shape.centre] if isinstance(shape, Circle) else shape.points:
            assert left <= x <= right and bottom <= y <= top


def test_frames_follow_the_recorded_actions():
    # Three moves down, the ignored action between episodes, then three to the right.
    actions = always(3, 4) + always(0, 3)
    first, second = (film_episode(walker(limit=3), actions, episode) for episode in (0, None))
    assert [f.shapes[0].centre[1] for f in first.frames] == pytest.approx([0.5, 0.45, 0.4, 0.35])
    assert [f.shapes[0].centre[0] for f in second.frames] == pytest.approx([0.2, 0.25, 0.3, 0.35])
    assert [frame.reward for frame in first.frames] == [0, -1, -2, -3]
    assert [(x.episode.number, x.episode.last) for x in (first, second)] == [(0, False), (1, True)]


def test_the_acrobot_at_rest_hangs_straight_down():
    film = film_episode(one_lane("acrobot", start="fixed", length_2=0.5), [])
    assert film.frames[0].shapes[0].points == [(0, 0), (0, -1), (0, -1.5)]


def test_the_car_starts_on_the_valley_floor():
    wheels = film_episode(one_lane("mountain-car", start="fixed"), []).frames[0].shapes[1:]
    assert np.mean([wheel.centre[0] for wheel in wheels]) == pytest.approx(-math.pi / 6)


def test_a_long_episode_is_cut_but_counted_whole():
    film = film_episode(walker(), always(3, 61), 0, max_frames=10)
    assert (len(film.frames), film.cut) == (10, True)
    assert (film.episode.steps, film.episode.reward) == (30, -30)


def test_a_replay_gives_up_at_its_time_limit():
    with pytest.raises(InputError, match="first 0 episodes"):
        film_episode(walker(), always(3, 61), 1, max_seconds=-1)


def test_an_episode_past_the_last_is_refused():
    with pytest.raises(InputError, match="first 2 episodes"):
        film_episode(walker(), always(3, 61), 2)


def test_one_step_may_span_many_frames(monkeypatch):
    slow = replace(ARTISTS["puddle-world"], between=lambda move: [move.before["state"]] * 2)
    monkeypatch.setitem(ARTISTS, "puddle-world", slow)
    film = film_episode(walker(limit=2), always(3, 2), 0)
    assert [frame.step for frame in film.frames] == [0, 0, 0, 1, 1, 1, 2]
