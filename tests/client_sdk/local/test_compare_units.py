"""Repeats inside a game are one piece of evidence, however the table is laid out."""

import numpy as np
import pandas as pd
import pytest

from blindtrial import InputError, compare, compare_curves
from tests.support.organizing import cli, cli_json
from tests.support.rankings import counts, find_pair, without_reading
from tests.support.shared import shared

# Six games to two: twice the chance of at most two heads in eight tosses.
P_OF_GAMES = 2 * (1 + 8 + 28) / 2**8


def games(outer="game", inner="seed"):
    """`new` wins all five seeds of six games, and loses all those of two."""
    rows = [
        (f"g{game}", seed, agent, 100 * game + seed + lead * (1 if game < 6 else -1))
        for game in range(8)
        for seed in range(5)
        for agent, lead in (("new", 2), ("old", 0))
    ]
    return pd.DataFrame(rows, columns=[outer, inner, "agent", "score"])


def saved(frames, folder):
    for name, frame in frames:
        frame.to_csv(folder / f"{name}.csv", index=False)
    return sorted(folder.glob("*.csv"))


def wide(frame):
    return frame.pivot(index=["game", "seed"], columns="agent", values="score")


def test_the_shared_table_of_games_and_seeds():
    path = shared("cases/games_and_seeds.csv")
    board = cli_json("compare", path)
    assert counts(board, "ppo", "dqn") == (6, 0, 2)
    assert find_pair(board, "ppo", "dqn")["p"] == pytest.approx(0.2890625)
    assert counts(cli_json("compare", path, "--pool"), "ppo", "dqn") == (36, 0, 12)


FORMS = {
    "long frame": lambda frame, folder: frame[::-1],
    "long file": lambda frame, folder: saved([("all", frame[frame.columns[::-1]])], folder),
    "wide frame": lambda frame, folder: wide(frame),
    "wide file": lambda frame, folder: saved([("all", wide(frame).reset_index())], folder),
    "series": lambda frame, folder: dict(wide(frame).items()),
    "a file an agent": lambda frame, folder: saved(
        [(name, own.drop(columns="agent")) for name, own in frame.groupby("agent")], folder
    ),
    "a file a game": lambda frame, folder: saved(frame.groupby("game"), folder),
    "a file a seed": lambda frame, folder: saved(frame.groupby("seed"), folder),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_game_is_the_unit_unless_pooling_is_asked_for(form, tmp_path):
    source = FORMS[form](games(), tmp_path)
    board, pooled = compare(source), compare(source, pool=True)
    assert counts(board, "new", "old") == (6, 0, 2)
    assert find_pair(board, "new", "old")["p"] == pytest.approx(P_OF_GAMES)
    assert "The unit is the game" in board["notes"][-1]
    assert counts(pooled, "new", "old") == (30, 0, 10)
    assert "The unit is" not in " ".join(pooled["notes"])


@pytest.mark.parametrize(
    ("outer", "inner", "options"),
    [
        ("Dataset", "Fold", {}),
        ("env_id", "run", {}),
        ("environment", "trial", {}),
        ("task", "seed", {}),
        ("game", "lane", {}),
        ("id", "seed", {}),
        ("map", "rep", {}),
        ("map", "seed", {"trial": ["seed", "map"]}),
        ("dataset", "iteration", {"trial": ["dataset", "iteration"]}),
    ],
)
def test_other_names_for_games_and_seeds(outer, inner, options):
    board = compare(games(outer, inner), **options)
    assert counts(board, "new", "old") == (6, 0, 2)
    assert f"The unit is the {outer}" in board["notes"][-1]


def test_several_kinds_of_repeat_share_one_unit():
    frame = pd.concat([games("dataset", "fold").assign(repeat=n) for n in range(3)])
    assert counts(compare(frame.reset_index(drop=True)), "new", "old") == (6, 0, 2)


@pytest.mark.parametrize("output", ["terminal", "markdown", "latex", "csv"])
def test_every_output_names_the_unit(output, tmp_path):
    [path] = saved([("all", games())], tmp_path)
    assert "The unit is the game" in cli("compare", path, "--format", output).output


def test_the_seeds_of_a_single_game_are_its_lanes():
    board = compare(games().query("game == 'g0'"))
    assert counts(board, "new", "old") == (5, 0, 0)
    assert "speaks of 'g0' alone" in board["notes"][-1]


def test_curves_and_unmatched_runs_have_the_same_unit():
    frame = pd.concat([games().assign(episode=n) for n in (1, 2)]).reset_index(drop=True)
    for pool, lanes in (False, 8), (True, 40):
        curves = compare_curves(frame, checkpoint="episode", pool=pool)
        assert [own["lanes"] for own in curves["agents"]] == [lanes, lanes]
        assert compare(games(), unmatched=True, pool=pool)["entries"][0]["lanes"] == lanes


def test_an_export_stays_a_union_and_its_routes_are_not_scores():
    plain = games("task", "lane").assign(trial=0)
    hosted = plain["agent"] == "new"
    marked = plain.assign(
        play=np.where(hosted, "hosted", "remote"), own_lanes=np.where(hosted, "false", "true")
    )
    for export in marked, marked.drop(columns="trial"):
        board = compare(export)
        assert counts(board, "new", "old") == (30, 0, 10) and len(board["tasks"]) == 8
        assert without_reading(board) == without_reading(compare(plain))


def test_tasks_stay_a_union_when_asked_or_when_they_hold_games():
    scales = {f"g{game}": (0, 1000) for game in range(8)}
    for options in {"pool": True}, {"scales": scales}:
        assert len(compare(games("task"), **options)["tasks"]) == 8
    both = pd.concat([games().assign(task=name) for name in "xy"]).reset_index(drop=True)
    board = compare(both)
    assert counts(board, "new", "old") == (12, 0, 4) and list(board["tasks"]) == ["x", "y"]


def test_pooling_is_refused_where_it_means_nothing():
    with pytest.raises(InputError, match="one of --pool and --group"):
        compare(games(), pool=True, group="game")
    with pytest.raises(InputError, match="Only tables"):
        compare({"a": [1], "b": [2]}, pool=True)


def test_equal_agents_are_seldom_separated():
    """Each agent suits some games, by chance. At a true 5%, 18 of 200 is a 1% event."""
    random, frame = np.random.default_rng(0), games()
    claims = {False: 0, True: 0}
    for _ in range(200):
        scores = random.normal(size=(8, 1, 2)) + random.normal(size=(8, 5, 2))
        for pool in claims:
            board = compare(frame.assign(score=scores.ravel()), pool=pool)
            claims[pool] += board["pairs"][0]["significant"]
    assert claims[False] < 18 < claims[True]
