"""Installs the peers apart from the product, and finds each one's best setting."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
ENVIRONMENT = HERE / ".venv"
PYTHON = ENVIRONMENT / "bin" / "python"

SEARCH_SECONDS = 0.3


def install():
    wanted, installed = HERE / "requirements.txt", ENVIRONMENT / "requirements.txt"
    if installed.exists() and installed.read_text() == wanted.read_text():
        return
    print("Installing the peers, about 1.2 GB.", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", "--no-compile", "-r", wanted], check=True)
    installed.write_text(wanted.read_text())


@contextmanager
def timer(name):
    """Yield a function from seconds and settings to the peer's steps a second."""
    install()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [PYTHON, "-Wignore", HERE / f"{name}_side.py"], text=True, **pipes
    ) as process:

        def rate(seconds, **settings):
            print(json.dumps({"seconds": seconds, **settings}), file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                sys.exit(f"{name} stopped at {settings}.")
            return float(line)

        yield rate


def best_setting(rate, choices):
    """Start from each choice's first value, and try the others one choice at a time.

    A setting that seems better is timed again beside the best, so that one lucky spell does not
    leave the peer at a worse one.
    """
    best = {name: values[0] for name, values in choices.items()}
    rate(SEARCH_SECONDS, **best)  # warms up
    record = rate(SEARCH_SECONDS, **best)
    for name, values in choices.items():
        for value in values[1:]:
            other = best | {name: value}
            if (first := rate(SEARCH_SECONDS, **other)) > 0.9 * record:
                record = (record + rate(SEARCH_SECONDS, **best)) / 2
                if (mean := (first + rate(SEARCH_SECONDS, **other)) / 2) > record:
                    best, record = other, mean
    return best
