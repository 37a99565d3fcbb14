"""Migration 0005 converts the parts of jobs that 0.1.0 left half played."""

import json
import sqlite3
import zipfile
import zlib
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select

from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from blindtrial_server.store.tables import JobRow
from blindtrial_server.worker.results import gather
from tests.release.opening import STORED

# The stored job's first task has 2 lanes, each of 2 trials of 2 episodes. This gives it probes.
SCORES = np.array([[-0.1, -7.0], [np.nan, np.nan]])
CURVE = np.array([[1.5, 2.5, 3.5, 4.5], [0.25, np.nan, np.nan, np.nan]], np.float32)
PROBES = np.array([[0.1, 0.2], [0.3, np.nan]])


@pytest.mark.parametrize(("play", "parts"), [("hosted", [[0], [1]]), ("baseline", [[0, 1]])])
def test_scores_curves_probes_and_failures_keep_their_lanes(tmp_path, play, parts):
    settings = Settings(home=tmp_path)
    file = settings.sqlite_file
    with zipfile.ZipFile(STORED / "0.1.0" / "backup.zip") as backup:
        file.write_bytes(backup.read("database"))
    with closing(sqlite3.connect(file)) as old, old:
        [(job_id,)] = old.execute("SELECT DISTINCT job_id FROM job_parts")
        [(spec,)] = old.execute("SELECT spec_json FROM competitions WHERE slug = 'under-way'")
        spec = json.loads(spec)
        spec["tasks"][0]["probes"] = {"episodes": 1}
        old.execute("UPDATE competitions SET spec_json = ?", [json.dumps(spec)])
        old.execute("UPDATE runs SET play = ?", [play])
        old.execute("DELETE FROM job_parts WHERE number > 0")
        for number, lanes in enumerate(parts, 1):
            numbers = zlib.compress(np.hstack([SCORES, CURVE, PROBES])[lanes].tobytes())
            old.execute(
                "INSERT INTO job_parts (job_id, number, faults, failures, logs, numbers) "
                "VALUES (?, ?, 0, ?, '[]', ?)",
                [job_id, number, json.dumps({"1": "error"} if 1 in lanes else {}), numbers],
            )
    with closing(Database(settings)) as database:
        database.migrate()
        with database.read() as session:
            job = session.scalar(select(JobRow).filter_by(id=job_id))
            outcome = gather(session, job, "compiled")
    assert outcome.failures == {1: "error"}
    np.testing.assert_array_equal(outcome.trial_scores, SCORES)
    np.testing.assert_array_equal(outcome.curve.y, CURVE)
    np.testing.assert_array_equal(outcome.probes.y, PROBES)
