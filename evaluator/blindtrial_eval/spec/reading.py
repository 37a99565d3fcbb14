"""Reads a competition from its TOML file, or from the same structure as JSON."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from blindtrial_envs.domain import Domain
from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.finding import NOT_FOR_A_SERVER, pickle_factory
from blindtrial_envs.gym.host import IN_PROCESS, Host
from blindtrial_envs.gym.recipe import PREFIX
from blindtrial_envs.thetas.notation import Reader
from blindtrial_eval.files.toml import load_toml, read_text
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.fields import spec_error
from blindtrial_eval.spec.runtime_files import with_local_files
from blindtrial_eval.spec.theta_table import read_table

MAX_FILE_BYTES = 8 * 2**20

Source = str | os.PathLike[str] | Mapping[str, Any] | Competition


def parse_competition(written: Any, host: Host = IN_PROCESS) -> Competition:
    """Read what somebody wrote. No file is opened: a table of thetas must be given as its rows.

    The host builds each `gym:` environment, to describe it. What `written` says of that is dropped.
    """
    return load_competition(_without_descriptions(written), host)


def _without_descriptions(written: Any) -> Any:
    if isinstance(written, dict) and isinstance(tasks := written.get("tasks"), list):
        return written | {"tasks": [_as_written(task, i) for i, task in enumerate(tasks)]}
    return written


def _as_written(task: Any, i: int) -> Any:
    if not isinstance(task, dict):
        return task
    if "pickled" in task:
        raise SpecError({f"tasks[{i}].domain": NOT_FOR_A_SERVER})
    task = {key: value for key, value in task.items() if key != "described"}
    if isinstance(task.get("domain"), gymnasium.Env):
        fault = "each lane needs its own, so give the class or a function that makes one"
        raise SpecError({f"tasks[{i}].domain": f"is an environment, but {fault}"})
    if not callable(factory := task.get("domain")):
        return task
    try:
        name = getattr(getattr(factory, "func", factory), "__name__", type(factory).__name__)
        return task | {"domain": f"{PREFIX}{name:.100}", "pickled": pickle_factory(factory)}
    except InputError as error:
        raise SpecError({f"tasks[{i}].domain": str(error)}) from error


def load_competition(stored: Any, host: Host = IN_PROCESS) -> Competition:
    """Read what `Competition.stored` gave. Only a `gym:` domain of version 1 is built for it."""
    try:
        competition = Competition.model_validate(stored)
        competition.model_dump_json()  # JSON can spell half a character, which nothing can store
        competition.resolve(host)
        competition.model_dump_json()  # and so can an environment, as it describes itself
    except PydanticSerializationError:
        raise SpecError({"top level": "a theta or a parameter is not Unicode text"}) from None
    except ValidationError as error:
        raise spec_error(error) from None
    except RecursionError:
        raise SpecError({"top level": "brackets nest too deeply"}) from None
    return competition


def read_domains(path: str | os.PathLike[str], host: Host) -> list[Domain]:
    """Each task's domain, with all that a theta may set. The file's own thetas may be wrong."""
    try:
        tasks = Competition.model_validate(_without_descriptions(read_structure(path))).tasks
    except ValidationError as error:
        raise spec_error(error) from None
    return [task.find_domain(Reader(f"tasks[{i}]", False), host) for i, task in enumerate(tasks)]


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return load_toml(text)
    except InputError as error:
        raise SpecError({"TOML": str(error)}) from None


def read_structure(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read the file and the tables that it names, without yet judging what they say."""
    structure = with_local_files(parse_toml(read_text(path, MAX_FILE_BYTES)), Path(path))
    fill_tables(structure, lambda name: read_table(Path(path).parent / name))
    return structure


def fill_tables(structure: dict[str, Any], read: Callable[[str], list[dict[str, Any]]]) -> None:
    """Put its rows in place of each table's name."""
    tasks = structure.get("tasks")
    for i, task in enumerate(tasks if isinstance(tasks, list) else ()):
        if isinstance(task, dict) and isinstance(name := task.get("table"), str):
            try:
                task["table"] = read(name)
            except ValueError as error:  # ours, or the system's at a name that no file can have
                raise SpecError({f"tasks[{i}].table": str(error)}) from None


def read_competition(source: Source, host: Host = IN_PROCESS) -> Competition:
    if isinstance(source, Competition):
        return source
    if isinstance(source, Mapping):
        return parse_competition(with_local_files(source), host)
    return parse_competition(read_structure(source), host)
