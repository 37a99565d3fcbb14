"""Resolves and installs wheels with uv, from the indexes that this machine's user has chosen.

uv only ever starts this installation's bare Python, which cannot see what is installed. So no
package's code runs here, not even a `.pth` file.
"""

import configparser
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

from blindtrial_envs.errors import InputError

BARE_PYTHON = str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())
# The code that we start in a runtime imports these.
_ALWAYS = "gymnasium", "numpy"
_UV_VARIABLES = (
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
    "UV_CONFIG_FILE",
)
_UV_KEYS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]*://[^\s`]*[^\s`).,:]", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w>])(?:[A-Z]:\\|~?/)[^\s`]*[^\s`).,:]")
_MAX_REASON = 3000
_BLOCK_BYTES = 4096
BUDGET_SECONDS = 300


class BuildError(InputError):
    """A runtime cannot be built. The message names no index, so anyone may read it."""

    code = "runtime_failed"


class Budget(NamedTuple):
    """Bounds what a team has fetched. That lies in `cache` for a while, and never in uv's own."""

    most_bytes: int
    cache: Path


def resolve(
    requirements: Sequence[str], pins: Sequence[str] = (), budget: Budget | None = None
) -> list[str]:
    """One version of every package that is needed. Those that `pins` names keep theirs."""
    arguments = ["compile", "--no-header", "--no-annotate", "--format", "requirements.txt"]
    found = _run(arguments, requirements, pins, budget)
    # The user's settings may add indexes and hashes to the list.
    return sorted(re.findall(r"^[a-z0-9-]+==[a-z0-9.!+]+", found, re.MULTILINE))


def install(requirements: Sequence[str], pins: Sequence[str], target: Path) -> None:
    """Pins hold versions but add no package, since another system may need other packages."""
    _run([*_installing(target), "--requirements"], requirements, pins)


def install_exactly(pins: Sequence[str], target: Path, budget: Budget) -> None:
    """These packages, without what they depend on."""
    _run([*_installing(target), "--no-deps", "--requirements"], pins, (), budget, target)


def _installing(target: Path) -> list[str]:
    # A sandbox can write no bytecode, and cannot follow a symbolic link into uv's cache.
    return ["install", "--target", str(target), "--compile-bytecode", "--link-mode", "hardlink"]


def size_of(*folders: Path) -> int:
    """What they take on disk, roughly, even while they change. Hard links count once."""
    sizes = {}
    for parent, inner, files in (level for folder in folders for level in os.walk(folder)):
        for name in (*inner, *files):
            with suppress(OSError):
                status = Path(parent, name).lstat()
                sizes[status.st_ino] = max(status.st_size, _BLOCK_BYTES)
    return sum(sizes.values())


@cache
def download_cache() -> Path:
    """Where uv keeps every wheel that it has fetched, private ones too."""
    return Path(_uv(["cache", "dir"], {}).stdout.strip() or os.devnull)


def _run(
    arguments: list[str],
    requirements: Sequence[str],
    pins: Sequence[str],
    budget: Budget | None = None,
    *targets: Path,
) -> str:
    variables, flags = ({}, []) if _uv_has_indexes() else _as_pip_would()
    with TemporaryDirectory(prefix=".download-", dir=budget and budget.cache) as scratch:
        wanted, held = Path(scratch, "wanted.txt"), Path(scratch, "pins.txt")
        lines = [*requirements, *_ALWAYS * ("--no-deps" not in arguments)]
        wanted.write_text("\n".join(lines), "utf-8")
        held.write_text("\n".join(pins), "utf-8")
        flags += ["--only-binary", ":all:", "--python", BARE_PYTHON, "--no-python-downloads"]
        flags += ["--constraints", str(held)] if pins else []
        flags += ["--cache-dir", f"{scratch}/uv"] if budget else []
        check = budget and partial(_check, budget, time.monotonic(), Path(scratch), *targets)
        done = _uv(["pip", *arguments, str(wanted), *flags], variables, check)
    if done.returncode:
        raise BuildError(
            f"Cannot install {', '.join(requirements)} from wheels for Python "
            f"{sys.version_info.major}.{sys.version_info.minor}"
            f"{', at the versions that `pins` lists' if pins else ''}:\n{_reason(done.stderr)}"
        )
    return done.stdout


def _check(budget: Budget, began: float, *folders: Path) -> None:
    if size_of(*folders) > budget.most_bytes:
        limit = f"{budget.most_bytes // 2**20:,} MiB"
        raise BuildError(f"The packages take more than {limit}, which is the limit here.")
    if time.monotonic() - began > BUDGET_SECONDS:
        raise BuildError(f"Fetching the packages took more than {BUDGET_SECONDS} s.")


def _uv(
    arguments: list[str], variables: dict[str, str], check: Callable[[], None] | None = None
) -> subprocess.CompletedProcess[str]:
    """`check` is called five times a second, and at the end. What it raises stops uv."""
    from uv import find_uv_bin

    with subprocess.Popen(
        [find_uv_bin(), *arguments, "--color", "never", "--no-progress"],
        # The current folder may be a stranger's, such as an unpacked bundle with a uv.toml.
        cwd=Path(BARE_PYTHON).anchor,
        env=variables | dict(os.environ) | {"UV_NO_WRAP": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=bool(check),
    ) as process:
        try:
            said = None
            while said is None:
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=0.2 if check else None)
                if check:
                    check()
        except BaseException:
            if sys.platform != "win32" and check and process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)  # with the Pythons that compile for it
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, *said)


def _reason(output: str) -> str:
    """What uv said, without any address or path: those may hold a password.

    >>> _reason("error: Failed to fetch `https://me:pw@lab.example/a/` (lab.example)")
    'Failed to fetch `[address]` ([address])'
    """
    text = output.partition("error: ")[2] or output
    hosts = set()
    for address in _ADDRESS.findall(output):
        with suppress(ValueError):
            hosts.add(urlsplit(address).hostname)
    text = _PATH.sub("[path]", _ADDRESS.sub("[address]", text))
    for host in filter(None, hosts):
        text = text.replace(host, "[address]")
    return "\n".join(line.strip() for line in text.splitlines() if line.strip())[:_MAX_REASON]


def _uv_has_indexes() -> bool:
    if any(map(os.environ.get, _UV_VARIABLES)):
        return True
    for folder in _settings_folders():
        with suppress(OSError, ValueError):
            settings = tomllib.loads((folder / "uv" / "uv.toml").read_text(encoding="utf-8"))
            if not _UV_KEYS.isdisjoint([*settings, *settings.get("pip", ())]):
                return True
    return False


def _as_pip_would() -> tuple[dict[str, str], list[str]]:
    """uv's variables and flags for pip's settings. A command line would show passwords to all."""
    pip = _pip_settings()
    links = [
        link if "://" in link else str(Path(link).expanduser().absolute())
        for link in pip.get("find-links", "").split()
        if "://" in link or Path(link).expanduser().exists()
    ]
    variables = {
        "UV_DEFAULT_INDEX": pip.get("index-url"),
        "UV_INDEX": " ".join(pip.get("extra-index-url", "").split()),
        "UV_FIND_LINKS": ",".join(links),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert"),
        "HTTPS_PROXY": pip.get("proxy"),
        # pip takes the best version of all its indexes, and uv that of the first.
        "UV_INDEX_STRATEGY": "unsafe-best-match" if pip.get("extra-index-url") else None,
    }
    no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return {name: value for name, value in variables.items() if value}, ["--no-index"] * no_index


def _pip_settings() -> dict[str, str]:
    """Read from its files, since pip itself need not be installed."""
    name, chosen = "pip.ini" if os.name == "nt" else "pip.conf", os.environ.get("PIP_CONFIG_FILE")
    files = [Path("/etc", name), Path("~/.pip", name).expanduser()]
    files += [*(folder / "pip" / name for folder in _settings_folders()), Path(sys.prefix, name)]
    parser = configparser.RawConfigParser(strict=False)
    settings: dict[str, str] = {}
    for file in () if chosen == os.devnull else filter(None, (*files, chosen)):
        with suppress(configparser.Error, UnicodeError):
            parser.read(file)
    for section in filter(parser.has_section, ("global", "install")):
        settings |= {key.replace("_", "-"): value for key, value in parser.items(section)}
    for variable, value in os.environ.items():
        if variable.startswith("PIP_") and value:
            settings[variable[4:].lower().replace("_", "-")] = value
    return settings


def _settings_folders() -> Iterator[Path]:
    """The system's, then the user's."""
    from platformdirs import site_config_path, user_config_path

    yield from (Path("/etc"), site_config_path())
    yield Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    yield user_config_path(roaming=True)
