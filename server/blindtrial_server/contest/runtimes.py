"""Pins and builds the runtimes of a competition that is being created or amended."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.files.file_sets import files_of_zip, select
from blindtrial_eval.hosted.sandbox import find_sandbox
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.installer import BuildError, resolve
from blindtrial_eval.isolation.runtimes import Runtime, Show, build_runtime
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.fields import problems_of
from blindtrial_eval.spec.hosted import HostedSpec
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_eval.spec.runtime_files import with_runtime_keys, written_runtimes, zip_of
from blindtrial_eval.workers.sandboxes import check_sandbox
from blindtrial_server.settings import Settings


def with_built_runtimes(
    file: Mapping[str, Any], old: Competition | None, settings: Settings, show: Show
) -> dict[str, Any]:
    """The file with its pins filled in. Requirements that `old` has keep the pins they have."""
    runtimes = {i: _read(i, written, settings.home) for i, written in written_runtimes(file)}
    if runtimes:
        _require_sandbox(min(runtimes))
    pinned = {}
    for i, runtime in runtimes.items():
        try:
            if runtime.requirements:
                kept = _kept_pins(runtime, old, file["tasks"][i].get("name"))
                if kept is None:
                    show(f"Resolving {', '.join(runtime.requirements)}")
                runtime.pins = kept or resolve(runtime.requirements, runtime.pins or ())
                pinned[i] = {"pins": runtime.pins}
            build_runtime(runtime, settings.home, show)
        except BuildError as error:
            raise SpecError({f"tasks[{i}].runtime.requirements": str(error)}) from None
    return with_runtime_keys(file, pinned)


def _require_sandbox(i: int) -> None:
    try:
        check_sandbox()
    except SandboxUnavailable as error:
        fault = (
            f"runs only in a sandbox, and this server has none. {str(error).strip()} Its operator "
            "can install bubblewrap and allow user namespaces (docs/operations.md), or install "
            "the environment beside the server and pass --allow-module; then leave out the runtime"
        )
        raise SpecError({f"tasks[{i}].runtime": fault}) from None


def with_agents_runtime(
    file: Mapping[str, Any], old: Competition | None, settings: Settings, show: Show
) -> Mapping[str, Any]:
    """The same for `[hosted]`. Where requirements change, the old versions are kept if they fit."""
    if not isinstance(written := file.get("hosted"), dict):
        return file
    before = old.hosted if old else HostedSpec()
    if written.get("pins") == before.pins:
        written = {key: value for key, value in written.items() if key != "pins"}
    try:
        runtime = HostedSpec.model_validate(written).runtime
    except ValidationError:
        return file  # the whole file's reader reports it
    if runtime is None:
        return {**file, "hosted": written}
    same = before.runtime and set(before.runtime.requirements) == set(runtime.requirements)
    if same and not runtime.pins:
        return {**file, "hosted": written | {"pins": before.pins}}
    try:
        show(f"Resolving {', '.join(runtime.requirements)}")
        kept = None
        if before.pins and not runtime.pins:
            with suppress(BuildError):
                kept = resolve(runtime.requirements, before.pins)
        runtime.pins = kept or resolve(runtime.requirements, runtime.pins or ())
        _try_agents_runtime(build_runtime(runtime, settings.home, show), settings)
    except (BuildError, SandboxUnavailable) as error:
        raise SpecError({"hosted.requirements": str(error)}) from None
    return {**file, "hosted": written | {"pins": runtime.pins}}


def _try_agents_runtime(runtime: Runtime, settings: Settings) -> None:
    try:
        check_sandbox()
    except SandboxUnavailable:
        return  # its workers may be other machines
    find_sandbox(runtime, settings.hidden_from_agents)


def _kept_pins(runtime: RuntimeSpec, old: Competition | None, name: object) -> list[str] | None:
    """Those of the task with this name if it has the same requirements, or else of any that has."""
    for task in sorted(old.tasks if old else (), key=lambda task: task.name != name):
        same = task.runtime and set(task.runtime.requirements) == set(runtime.requirements)
        if task.runtime and same and runtime.pins in (None, task.runtime.pins):
            return task.runtime.pins
    return None


def _read(i: int, written: dict[str, Any], home: Path) -> RuntimeSpec:
    place = f"tasks[{i}].runtime"
    try:
        runtime = RuntimeSpec.model_validate(written)
    except ValidationError as error:
        placed = [own | {"loc": ("tasks", i, "runtime", *own["loc"])} for own in error.errors()]
        raise SpecError(problems_of(placed)) from None
    if runtime.withheld:
        fault = "this file lacks the environment's files; create from its organizer's file"
        raise SpecError({f"{place}.withheld": fault})
    if runtime.digest is None:
        return runtime
    if not zip_of(runtime.digest, home).is_file():
        fault = "this server has no such files; POST their zip to /runtime-files first"
        raise SpecError({f"{place}.digest": fault})
    # A competitor's copy is made from the names, so they must account for every file.
    try:
        with files_of_zip(zip_of(runtime.digest, home)) as files:
            if unnamed := sorted(files.keys() - select(files, runtime.files).keys()):
                raise InputError(f"{unnamed[0]!r} was sent, but is not named here")
    except InputError as error:
        raise SpecError({f"{place}.files": str(error)}) from None
    return runtime
