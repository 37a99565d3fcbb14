"""What is written as a crowd steps: shared commits, and logs that are packed in pieces."""

import asyncio
import resource
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from sqlalchemy import select

from blindtrial_envs.engine.lanes import Lanes
from blindtrial_server.remote.leases import FencedError
from blindtrial_server.remote.live_tasks import Address
from blindtrial_server.remote.writer import Writer
from blindtrial_server.store.action_logs import LogWriter, logged_frames
from blindtrial_server.store.tables import DigestRow, RunTaskRow
from tests.support.agents import push
from tests.support.server import serving


def test_changes_that_share_a_commit_are_each_held_to_their_own_fence(server):
    slug = server.create()
    runs = [server.team(slug).open() for _ in range(3)]
    for run in runs:
        run.step(0)
    one, two, lost = (
        server.context.live_tasks.loaded[Address(run.id, "car")].lease for run in runs
    )
    lost = replace(lost, fence=lost.fence - 1)
    writer = Writer(server.context.database)

    async def together():
        return await asyncio.gather(
            writer.save(one, {"saved_seq": 1}),
            writer.save(two, {"progress": 0.5}),
            writer.save(lost, {"saved_seq": 1}),
            *(writer.commit_digest(x, seq, b"d") for x in (one, two, lost) for seq in (1, 2)),
            return_exceptions=True,
        )

    fenced = [type(outcome) is FencedError for outcome in asyncio.run(together())]
    writer.close()
    assert fenced == [False, False, True, False, False, False, False, True, True]
    with server.session() as session:
        rows = [session.get_one(RunTaskRow, lease.task_id) for lease in (one, two, lost)]
        assert [(row.saved_seq, row.progress) for row in rows] == [(1, 0), (0, 0.5), (0, 0)]
        digests = select(DigestRow.seq).order_by(DigestRow.seq)
        kept = [list(session.scalars(digests.filter_by(run_task_id=row.id))) for row in rows]
        assert kept == [[2], [1, 2], []]


def test_a_log_that_is_packed_in_pieces_reads_back_in_order(tmp_path):
    frames = [np.random.default_rng(seq).bytes(100_000) for seq in range(30)]
    with ThreadPoolExecutor(4) as packer:
        log = LogWriter(tmp_path, "run", 1, 1, [], packer)
        for count, frame in enumerate(frames, 1):
            log.add(frame)
            if count in (12, 13, 30):
                log.write()
    assert list(logged_frames(tmp_path, "run", 1, log.parts)) == frames


def test_a_run_whose_lanes_all_fail_at_their_first_observation_ends(server, monkeypatch):
    start = Lanes.start
    monkeypatch.setattr(Lanes, "start", lambda self: self.forfeit(range(self.count)) or start(self))
    team = server.team(server.create())
    result = team.run(push, "test")
    assert np.isnan(result.scores["car"]).all()
    assert team.http.get(f"/runs/{result.run_id}").json()["status"] == "failed"


def test_a_server_raises_a_shells_low_limit_on_sockets(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        with serving(tmp_path, workers=0):
            assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == min(hard, 65_536)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
