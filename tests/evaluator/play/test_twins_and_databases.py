"""An agent that logs to SQLite keeps its log whole, and its twins add nothing to it."""

import sqlite3
from contextlib import closing

import pytest

import blindtrial
from tests.support.cars import car

AGENT = """
import sqlite3

DATABASE = sqlite3.connect({file!r}, isolation_level=None)
DATABASE.execute("PRAGMA journal_mode = {mode}")
DATABASE.execute("PRAGMA synchronous = OFF")
DATABASE.execute("CREATE TABLE IF NOT EXISTS steps (position)")

def act(observation):
    DATABASE.execute("INSERT INTO steps VALUES (?)", [float(observation[0])])
    return 1
"""


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_an_agents_database_holds_each_step_once(tmp_path, mode):
    file = tmp_path / "log.db"
    (tmp_path / "logger.py").write_text(AGENT.format(file=str(file), mode=mode))
    competition = car(episodes=1, max_episode_steps=50, theta={"start": "fixed"})
    result = blindtrial.evaluate(competition, f"{tmp_path}/logger.py:act", lanes=6)
    assert result.scores["car"].tolist() == [-50] * 6
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM steps").fetchone() == (6 * 50,)
