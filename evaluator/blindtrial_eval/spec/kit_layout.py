"""Where a starter kit keeps its competition, which the kit and the Start page both name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

_OWN_NAMES = {"readme.md", "requirements.txt", "train.py", "agent", "agent.py"}


def competition_place(file: Mapping[str, Any]) -> Path:
    """Within the kit. The environment's files lie beside it, and must not clash with the kit's."""
    name = Path(Path(f"{file['slug']}.toml").name)
    named = (own for task in file["tasks"] for own in task.get("runtime", {}).get("files", ()))
    clashes = any(own.partition("/")[0].lower() in _OWN_NAMES for own in named)
    # An agent.toml at the top would pass for the agent's.
    return Path("competition", name) if clashes or name.stem.lower() == "agent" else name
