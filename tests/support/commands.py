"""Runs the installed commands as a user would."""

import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def command(name, *arguments, cwd=None, env=None, status=0):
    """Return the finished process, having checked its exit status."""
    done = subprocess.run(
        [BIN / name, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "COLUMNS": "120", **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def blindtrial(*arguments, **options):
    return command("blindtrial", *arguments, **options)
