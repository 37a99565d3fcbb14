"""A hosted test run's action log is whole, and on disk before the run has a result."""

import os
from pathlib import Path

from tests.support.jobs import ByHand, small, submit, view
from tests.support.organizing import cli, cli_json, reveal
from tests.support.server import ok


def test_a_cap_that_is_lowered_later_drops_no_hosted_log(idle_server, hosting, tmp_path):
    host = idle_server
    team = host.team(slug := host.create(small()))
    host.settings.max_action_log_bytes = 1
    submit(team, "push", "test")
    ByHand(host).drain()
    host.close_competition(slug), ok(reveal(host, slug))
    cli("export", slug, "--bundle", "--out", tmp_path / "b.zip", env=host.env())
    assert cli_json("verify", tmp_path / "b.zip")["verdict"] == "verified"


def test_a_hosted_log_is_named_on_disk_before_its_run_finishes(idle_server, hosting, monkeypatch):
    host, fsync, on_disk = idle_server, os.fsync, set()
    team = host.team(host.create(small()))
    run_id = submit(team, "push", "test")

    def watched(descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").resolve()
        if path.is_dir() and view(team, run_id)["status"] != "finished":
            on_disk.update(path.iterdir())
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    ByHand(host).drain()
    assert view(team, run_id)["status"] == "finished"
    [log] = host.settings.action_logs.glob("*/*.gz")
    assert {log, log.parent, log.parent.parent} <= on_disk
