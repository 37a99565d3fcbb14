"""Fills in the kit's templates from what a competitor may see of a competition."""

import re
import shlex
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
from jinja2 import Environment, PackageLoader, StrictUndefined

from blindtrial._client.kit import adapters
from blindtrial_envs.errors import InputError
from blindtrial_envs.registry import domain_names
from blindtrial_envs.spaces import action_layout, observation_layout
from blindtrial_eval.protocol.task import task_from_json
from blindtrial_eval.spec.kit_layout import competition_place

_PLACES = "README.md", "requirements.txt", "train.py", "agent/agent.py", "agent/agent.toml"
_SB3 = "stable-baselines3"
# A model that was saved with other versions of these may not load.
_IN_A_MODEL = _SB3, "torch", "numpy", "gymnasium"
_EXTRAS = {"mujoco": "gymnasium[mujoco]", "box2d": "gymnasium[box2d]"}
_MOST_DESCRIBED = 120


def write_kit(
    folder: Path, competition: Mapping[str, Any], url: str
) -> tuple[list[str], list[str]]:
    """Return the files that were written, and those that were there and are left as they are."""
    facts = _facts(competition, url)
    templates = Environment(
        loader=PackageLoader(__package__),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["shell"] = shlex.quote
    texts = {
        own: templates.get_template(f"{Path(own).name}.jinja").render(facts) for own in _PLACES
    }
    if facts["adapted"]:
        texts["agent/adapters.py"] = Path(adapters.__file__).read_text(encoding="utf-8")
    written, kept = [], []
    for name, text in texts.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            written.append(str(path))
        except FileExistsError:
            kept.append(str(path))
    return written, kept


def _facts(competition: Mapping[str, Any], url: str) -> dict[str, Any]:
    file, slug = competition["file"], competition["slug"]
    # These go into code and commands, and come from a server.
    for name in (slug, *(task["name"] for task in competition["tasks"])):
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r:.80} cannot be the name of a competition or a task.")
    tasks, hosted = list(map(task_from_json, competition["tasks"])), file.get("hosted", {})
    plays = {stage: own["play"] for stage, own in competition["stages"].items()}
    has_sb3 = any(pin.startswith(f"{_SB3}==") for pin in hosted.get("pins", ()))
    uploads = has_sb3 or hosted.get("install")

    def command(stage: str) -> str:
        if plays[stage] == "hosted" or (plays[stage] == "either" and uploads):
            return f"blindtrial submit {slug} agent --stage {stage} --wait"
        return f"blindtrial run {slug} agent --stage {stage}"

    return {
        "slug": slug,
        "url": re.sub(r"[^/]*@|[?#].*", "", url),
        "file": competition_place(file).as_posix(),
        "methodology": file["methodology"],
        "hidden": not all(map(can_be_built, file["tasks"])),
        "adapted": not all(
            adapters.takes_observations(task.observation_space)
            and adapters.takes_actions(task.action_space)
            for task in tasks
        ),
        "tasks": [
            {
                "name": task.name,
                "policy": _policy(task.observation_space),
                "observes": _described(observation_layout(task.observation_space)),
                "acts": _described(action_layout(task.action_space)),
            }
            for task in tasks
        ],
        "play": {stage: command(stage) for stage in plays},
        "hosts": set(plays.values()) != {"remote"},
        "uploads": any(" submit " in command(stage) for stage in plays),
        "pins": hosted.get("pins", []),
        "installs": hosted.get("install"),
        "has_sb3": has_sb3,
        "requirements": _requirements(file),
    }


def _described(layout: object) -> str:
    """Fit for a docstring, whatever the keys of a Dict hold."""
    return re.sub(r"[^\w ,.:()\[\]{}'=-]", "?", str(layout))[:_MOST_DESCRIBED]


def _policy(space: gymnasium.Space[Any]) -> str:
    if adapters.is_picture(space):
        return "CnnPolicy"
    return "MlpPolicy" if adapters.takes_observations(space) else "MultiInputPolicy"


def can_be_built(task: Mapping[str, Any]) -> bool:
    """Not if its files are withheld, or its code is installed on the server alone."""
    runtime, (kind, *named) = task.get("runtime", {}), task["domain"].split(":")
    if runtime.get("withheld"):
        return False
    if runtime.get("requirements") or runtime.get("files"):
        return True
    if len(named) == 2:
        top = named[0].partition(".")[0]
        return top.isidentifier() and find_spec(top) is not None
    return bool(named) or kind in domain_names()


def _requirements(file: Mapping[str, Any]) -> list[str]:
    """The rest of the pins may be for Linux alone, and a build such as `+cpu` for one index."""
    from blindtrial_eval.spec.hosted import HostedSpec

    hosted = HostedSpec.model_validate(
        {key: file.get("hosted", {}).get(key) for key in ("requirements", "pins")}
    )
    versions = dict(pin.partition("+")[0].split("==") for pin in hosted.pins or ())
    named = [re.split(r"[<>=!~]", own)[0] for own in hosted.requirements or ()]
    named = [_SB3, *named, *(name for name in _IN_A_MODEL if name in versions)]
    for task in file["tasks"]:
        known = gymnasium.registry.get(task["domain"].removeprefix("gym:"))
        if known and not task.get("runtime", {}).get("requirements"):
            named += [own for key, own in _EXTRAS.items() if f".{key}." in str(known.entry_point)]
        if task["domain"].startswith("zoo:") and not task.get("runtime", {}).get("requirements"):
            named += ["pettingzoo", "pygame-ce"]
    pinned = ((own, versions.get(own.partition("[")[0])) for own in dict.fromkeys(named))
    return [f"{own}=={version}" if version else own for own, version in pinned]
