"""PettingZoo's games, with opponents in the other seats."""

from contextlib import closing

import numpy as np
import pytest

import blindtrial
from blindtrial_envs.errors import SpecError
from blindtrial_envs.gym.host import InProcessHost
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.limits import check_environments
from blindtrial_eval.spec.reading import parse_competition, read_competition
from blindtrial_eval.workers.hosts import local_host
from tests.support.games import CONNECT_FOUR, RPS, game_file, lowest
from tests.support.lanes import open_lanes, play, structure
from tests.support.shared import golden


def golden_case(name):
    return next(case for case in golden("real_environments") if case["name"] == name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def engine(folder, domain, table, lanes=None, **task):
    """A lane for each row. All rows share one worker, which the tests of one game share too."""
    made = read_competition(game_file(folder, domain, table=table, **task), local_host(1))
    draw = Draw(made, local_secret(0), "local")
    return closing(draw.open(made.tasks[0], lanes or range(len(table))))


def masked(observations):
    return observations[observations.dtype.names[0]].argmax(axis=1)


def rows(*opponents, **theta):
    return [{"opponent": f"pool.py:{name}", **theta} for name in opponents]


def test_connect_four_gives_the_golden_returns_in_both_seats(folder):
    case = golden_case("connect_four_lowest_legal")
    table = [row for seat in case["return"] for row in rows("lowest", seat=seat)]
    with engine(folder, f"zoo:{case['id']}", table, episodes=1) as lanes:
        played = play(lanes, masked)
    assert lanes.trial_scores[:, 0].tolist() == list(case["return"].values())
    assert played.terminated.argmax(axis=0).tolist() == list(case["info"]["moves"].values())


@pytest.mark.parametrize(
    ("name", "seat", "opponent", "moves"),
    [
        ("rps_rock_vs_paper", "player_0", "paper", [0] * 15),
        ("rps_rock_vs_paper", "player_1", "corner", [1] * 15),
        ("rps_cycle_vs_rock_5_cycles", "player_0", "corner", [0, 1, 2, 0, 1]),
    ],
)
def test_a_parallel_game_gives_the_golden_returns(folder, name, seat, opponent, moves):
    case, moves = golden_case(name), iter(moves)
    table = rows(opponent, seat=seat, **case["kwargs"])
    with engine(folder, f"zoo:{case['id']}", table, episodes=1) as lanes:
        played = play(lanes, lambda observations: next(moves))
    assert lanes.trial_scores.item() == case["return"][seat]
    assert played.truncated[:, 0].tolist() == [False] * case["steps"] + [True]
    ends = [case["info"][f"{end}_observation"][seat] for end in ("first", "final")]
    assert played.observations[[0, -1], 0].tolist() == ends


def test_an_opponent_has_any_form_and_sees_its_own_rewards_and_endings(folder):
    table = rows("Sulky", "SulkyBatch", "train", "model", max_cycles=3)
    with engine(folder, RPS, table) as lanes:
        play(lanes, 2)
    # Scissors cut paper, and are then blunted by the three that learn.
    assert lanes.curves.tolist() == [[3, -3]] * 3 + [[3, 3]]


def test_lanes_in_one_worker_share_nothing_through_a_careless_opponent(folder):
    def moves(lanes):
        with engine(folder, RPS, rows("careless"), lanes) as opened:
            return play(opened, 0).observations.T.tolist()

    together = moves([0, 1, 2])
    assert len({tuple(own) for own in together}) == 3
    assert moves([2, 1]) == together[:0:-1]


def test_the_game_prices_an_illegal_move_and_a_failing_opponent_is_a_fault(folder):
    with engine(folder, CONNECT_FOUR, rows("corner"), episodes=1) as lanes:
        played = play(lanes, 0)  # the seventh piece in the column is the agent's
    assert played.rewards[:, 0].tolist() == [0, 0, 0, 0, -1]
    table = [*rows("corner", seat="player_1"), *rows("fragile", "lowest")]
    with engine(folder, CONNECT_FOUR, table, episodes=1) as lanes:
        play(lanes, [0, 6, 6])
    np.testing.assert_array_equal(lanes.trial_scores[:, 0], [0, np.nan, 1])
    assert lanes.failures == {1: "environment_error"}


def test_what_is_earned_before_the_first_turn_is_paid_even_if_the_game_is_then_over(folder):
    table = [{"opponent": "race.py:greedy", "seat": "snail", "goal": goal} for goal in (4, 5, 7)]
    with engine(folder, "zoo:race:Race", table, episodes=1) as lanes:
        info = lanes.domain.info_layout.for_batch((first := lanes.start()).info)
        played = play(lanes, 1, first)
    assert info["action_mask"].tolist() == [[1, 1, 1], [0, 1, 1], [0, 1, 1]]
    assert played.rewards[1].tolist() == [-1, 9, -1.5]
    assert played.terminated[1].all()


def test_the_random_opponent_heeds_the_mask_and_meets_every_agent_alike():
    def games(actions):
        lanes = open_lanes("zoo:classic/tictactoe-v3", 4, episodes=10, theta={"seat": "player_2"})
        return play(lanes, actions)

    played, other = games(masked), games(0)
    assert set(played.rewards[played.terminated]) >= {-1, 1}
    boards = played.observations[played.observations.dtype.names[1]]
    # An illegal move would end a game with no winner before the board is full.
    drawn = played.terminated & (played.rewards == 0)
    assert (boards[drawn].sum(axis=(1, 2, 3)) == 9).all()
    openings = [own.observations[own.first[:, 0], 0].tobytes() for own in (played, other)]
    assert openings[0] == openings[1]
    assert len(np.unique(boards[played.first], axis=0)) == 9


def test_a_server_plays_pettingzoos_own_games_with_no_permission_and_no_others():
    guarded, theta = InProcessHost(()), {"seat": {"choice": ["player_0", "player_1"]}}
    check_environments(parse_competition(structure(RPS, theta=theta), guarded))
    with pytest.raises(SpecError, match="may not import the module 'race'"):
        parse_competition(structure("zoo:race:Race"), guarded)


def test_a_game_is_an_environment_at_home_and_can_be_drawn():
    with blindtrial.make(structure(CONNECT_FOUR), render_mode="rgb_array") as env:
        observation, _ = env.reset(seed=1)
        empty = env.render()
        assert env.step(lowest(observation))[0]["observation"].sum() == 2
        assert (env.render() != empty).any()


@pytest.mark.parametrize(
    ("domain", "task", "words"),
    [
        ("zoo:classic/connect_for-v3", {}, "did you mean 'classic/connect_four-v3'"),
        (RPS, {"theta": {"seat": "player_2"}}, "no seat 'player_2'; did you mean"),
        (RPS, {"theta": {"opponent": "minimax"}}, '"random" or "file.py:Name"'),
        (RPS, {"theta": {"opponent": "pool.py:paper"}}, r"among \[tasks.runtime\] files"),
        (RPS, {"theta": {"max_cycle": 3}}, "did you mean 'max_cycles'"),
        (RPS, {"theta": {"num_actions": 5}}, "changes the shape"),
        (RPS, {"version": 1}, "no version 1"),
    ],
)
def test_a_wrong_game_is_refused(domain, task, words):
    with pytest.raises(SpecError, match=words):
        parse_competition(structure(domain, **task))


@pytest.mark.parametrize(
    ("opponent", "words"),
    [
        ("pool.py:lowset", "did you mean 'lowest'"),
        ("../pool.py:lowest", "must be among"),
        ("pool.py:outside", "opponent pool.py:outside failed: .*7"),
    ],
)
def test_a_wrong_opponent_is_refused(folder, opponent, words):
    with pytest.raises(SpecError, match=words):
        read_competition(
            game_file(folder, CONNECT_FOUR, theta={"opponent": opponent}), local_host(1)
        )
