"""Whatever a reply calls saved is on disk by then. A real server's system calls show it."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import psycopg
from sqlalchemy import text

from blindtrial_server.settings import Settings
from blindtrial_server.store.database import Database
from tests.support.agents import push
from tests.support.jobs import submit
from tests.support.postgres import missing, postgres_url
from tests.support.server import ServerProcess, wait_until

_CALLS = "/^(mkdir|mkdirat|openat|rename|renameat2?|write|pwrite64|fsync|fdatasync|sendto)$"


class TracedServer(ServerProcess):
    def start(self):
        if not shutil.which("strace"):
            missing("strace is not installed")
        self.trace = self.log.with_suffix(".trace")
        # With -D the server itself is our child, and gets our signals.
        tracer = ["strace", "-D", "-f", "--seccomp-bpf", "-y", "-z", "-s", "2000", "-e", _CALLS]
        self._command = [*tracer, "-o", self.trace, *self._command]
        super().start()

    def unflushed_at(self, words):
        """What a power cut would lose, as the first reply with these words leaves."""
        top, bytes_of, names = self.settings.home, set(), set()
        seen = set()
        for line in self.trace.read_text().splitlines():
            if not (call := re.match(r"\d+ +(\w+)\((?:\d+<(.*?)>)?", line)):
                continue
            name, target, paths = call[1], call[2] or "", re.findall(r'"(/[^"]*)"', line)
            if target.startswith("socket:") and re.search(words, line.replace("\\", "")):
                return {path for path in bytes_of | names if Path(path).is_relative_to(top)}
            if name.endswith("sync"):
                bytes_of.discard(target)
                names = {path for path in names if Path(path).parent != Path(target)}
            elif "write" in name:
                bytes_of.add(target)
            elif name.startswith("rename"):
                names.add(paths[1])
                if paths[0] in bytes_of:
                    bytes_of.add(paths[1])
            elif paths and paths[0] not in seen and ("mkdir" in name or "O_CREAT" in line):
                seen.add(paths[0])
                names.add(paths[0])
        return None

    def lost_at(self, words):
        """Leave out what is made anew after a restart."""
        wait_until(lambda: self.unflushed_at(words) is not None)
        scratch = re.compile(r"-shm$|-journal$|/incoming")
        return {path for path in self.unflushed_at(words) if not scratch.search(path)}


def test_a_saved_step_is_on_disk_with_its_log_and_the_folders_above(tmp_path):
    with TracedServer(tmp_path / "home", "--workers", "0", "--database-url", "") as server:
        run = server.team(server.create()).open("test")
        run.play(push, until=3)
        wait_until(lambda: run.view()["tasks"][0]["saved_seq"] == 3)
        assert list(server.settings.action_logs.glob("*/*.gz"))
        assert server.lost_at(r'"saved_seq": ?3') == set()


def test_an_accepted_upload_is_on_disk(tmp_path):
    with TracedServer(tmp_path / "home", "--workers", "0", "--database-url", "") as server:
        submit(server.team(server.create()))
        assert list(server.settings.submissions.glob("*.zip"))
        assert server.lost_at('"sha256"') == set()


def test_postgresql_waits_for_its_disk_even_if_it_is_set_up_not_to(tmp_path):
    url = postgres_url(tmp_path)
    with psycopg.connect(url) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET synchronous_commit = off")
    with closing(Database(Settings(database_url=url))) as database, database.write() as session:
        assert session.scalar(text("SHOW synchronous_commit")) == "on"
