"""A real PostgreSQL, started by the first test that asks for it.

With BLINDTRIAL_TEST_POSTGRES=1, every server that a test starts uses it in place of SQLite.
"""

import atexit
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from functools import cache

import pytest

from tests.support.shared import ROOT


def missing(what):
    """CI has everything installed, so there a missing service is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


def _connect(folder):
    import psycopg

    return psycopg.connect(host=folder, user="blindtrial", dbname="postgres", autocommit=True)


@cache
def _socket_folder():
    import psycopg

    # Not pytest's folder: another user must reach it, and a socket's path must be short.
    folder = tempfile.mkdtemp(prefix="blindtrial-pg-")
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([ROOT / "scripts/postgres", folder], stdout=log, stderr=log)

        @atexit.register
        def stop():
            process.send_signal(signal.SIGQUIT)
            process.wait()
            shutil.rmtree(folder)

        while process.poll() is None:
            try:
                _connect(folder).close()
                return folder
            except psycopg.OperationalError:
                time.sleep(0.05)
        log.seek(0)
        missing(log.read())


@cache
def postgres_url(home):
    """The URL of a database that belongs to this home, and is empty at first."""
    folder, name = _socket_folder(), f"test_{hashlib.sha256(bytes(home)).hexdigest()[:16]}"
    with _connect(folder) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"postgresql://blindtrial@/{name}?host={folder}"


def default_database(home):
    return postgres_url(home) if os.environ.get("BLINDTRIAL_TEST_POSTGRES") else None
