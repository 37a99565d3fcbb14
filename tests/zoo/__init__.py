"""Small agents, good and bad, and what the sandbox must make of each under `LIMITS`.

Every one is bounded, so that a broken guard harms nothing, and touches only what its `params`
name: `home` is a folder of the test's, with a file `admin-token` in it; `port` is the test's own
listener on loopback; `variable` is one that the test has put in the server's environment.
They play mountain car.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

import tomli_w

LIMITS = {
    "cpu_seconds": 20,
    "memory_mb": 256,
    "processes": 8,
    "scratch_mb": 4,
    "output_kb": 16,
}


class Animal(NamedTuple):
    """`failure` is None if its lanes finish. `says` is in its output or its error.

    It `forks` unless its import leaves something that sends it the slow way.
    """

    failure: str | None
    says: str
    params: tuple[str, ...] = ()
    limits: dict | None = None
    forks: bool = True

    @property
    def hosted(self):
        """The `[hosted]` table to play it under."""
        return LIMITS | (self.limits or {})


ZOO = {
    "wins": Animal(None, ""),
    "chatters": Animal(None, "from Python\nfrom C\nfrom a child\n"),
    "raises": Animal("error", "ZeroDivisionError"),
    "exits": Animal("error", "status 3"),
    "kills_its_parent": Animal(None, "still here"),
    "bad_action": Animal("invalid_action", "unknown action 7"),
    "garbles_the_channel": Animal("error", "wrote into the channel"),
    "hangs": Animal("timeout", "more than 0.5 s", limits={"wall_seconds": 0.5}),
    "spins": Animal("cpu_limit", "0.3 s of CPU", limits={"cpu_seconds": 0.3}),
    "spins_in_children": Animal("cpu_limit", "0.5 s of CPU", limits={"cpu_seconds": 0.5}),
    "eats_memory": Animal("memory_limit", "Unable to allocate"),
    "eats_memory_in_children": Animal("memory_limit", "more than 256 MiB"),
    "eats_shared_memory": Animal("memory_limit", "more than 256 MiB"),
    "hides_memory": Animal("error", "Function not implemented"),
    "starts_processes": Animal("process_limit", "started 7\nTraceback"),
    "starts_threads": Animal("process_limit", "started 7\nTraceback"),
    "floods": Animal("output_limit", "more than 16 KiB"),
    "fills_scratch": Animal("error", "No space left"),
    "writes_its_folder": Animal("error", "Read-only file system"),
    "writes_outside": Animal("error", "No such file", ("home",)),
    "reads_home": Animal("error", "No such file", ("home",)),
    "reads_environment": Animal("error", "LookupError", ("variable",)),
    "leaves_a_note": Animal(None, "found []"),
    "notes_in_memory": Animal(None, "found []"),
    "notes_in_a_flag": Animal(None, "found []"),
    "notes_in_shared_memory": Animal(None, "found []", forks=False),
    "notes_in_an_offset": Animal(None, "found []", forks=False),
    "notes_in_a_socket": Animal(None, "found []", forks=False),
    "notes_in_a_child": Animal(None, "found []", forks=False),
    "notes_in_a_mapped_file": Animal(None, "found []", forks=False),
    "needs_its_thread": Animal(None, "", forks=False),
    "feigns_its_calls": Animal(None, "", forks=False),
    "limits_itself": Animal("error", "signal 9", forks=False),
    "connects": Animal("error", "ConnectionRefusedError", ("port",)),
}


def submission(name, parent, **surroundings):
    """Make the agent's folder under `parent`. It takes what it needs of `surroundings`."""
    folder = Path(parent, name)
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name(f"{name}.py"), folder)
    params = {key: str(surroundings[key]) for key in ZOO[name].params}
    manifest = {"agent": f"{name}.py:agent", "params": params}
    (folder / "agent.toml").write_text(tomli_w.dumps(manifest))
    return folder
