"""Where environments run: on a server, in a local command, and in `verify`."""

import json
import math
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.environments import Environments
from blindtrial_envs.gym.finding import Allowed
from blindtrial_envs.gym.host import IN_PROCESS
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.parameters import Theta
from blindtrial_eval.isolation.errors import SandboxUnavailable
from blindtrial_eval.isolation.runtimes import Runtime, build_runtime
from blindtrial_eval.spec.runtime import RuntimeSpec
from blindtrial_eval.spec.runtime_files import user_cache
from blindtrial_eval.workers import sandboxes
from blindtrial_eval.workers.batch import WorkerEnvironments, describe_in_worker
from blindtrial_eval.workers.launch import Launch
from blindtrial_eval.workers.pace import gains_from_workers, is_known_to_workers
from blindtrial_eval.workers.pool import available_cores, log, pool
from blindtrial_eval.workers.worker import WorkerLimits

# So that one limit on a worker's memory suits every run.
_MOST_IN_A_WORKER = 250
# On a server, a worker with fewer would seldom repay its memory.
_FEWEST_IN_A_WORKER = 8
_MOST_FOR_SPEED = 8
# The machine that verifies may be slower than the one that played.
_VERIFYING = WorkerLimits(step_seconds=30.0, memory_mb=16_384)


def workers_needed(count: int) -> int:
    """The fewest that hold so many environments. More are taken only while cores are free."""
    return math.ceil(count / _MOST_IN_A_WORKER)


@dataclass(frozen=True)
class GuardedHost:
    """Always in workers, within `limits`, and in the sandbox where this machine has one.

    Runtimes are kept in `cache`. The sandbox never shows the `hidden` paths, and a runtime sees
    neither the `allowed` modules nor the `private` ones.
    """

    allowed: tuple[str, ...]
    cache: Path
    limits: WorkerLimits
    hidden: tuple[Path, ...] = ()
    private: tuple[str, ...] = ()
    # What to tell someone whose runtime cannot be played without a sandbox; None plays it anyway.
    advice: str | None = ""
    cores: int | None = None

    def allowed_for(self, recipe: Recipe) -> Allowed:
        return self.allowed if recipe.runtime is None else None

    def describe(self, recipe: Recipe, thetas: Sequence[Theta]) -> list[Description]:
        return describe_in_worker(self._launch(recipe, False), self.limits, recipe, thetas)

    def open(
        self,
        recipe: Recipe,
        description: Description,
        count: int,
        *,
        drawing: bool = False,
        apart: bool = False,
        steps: int = 0,
    ) -> Environments:
        cores = self.cores or available_cores()
        spare = min(cores, 2 * cores - pool.busy, count // _FEWEST_IN_A_WORKER, _MOST_FOR_SPEED)
        workers = 1 if apart else max(workers_needed(count), spare)
        launch = self._launch(recipe, drawing)
        return WorkerEnvironments(launch, self.limits, recipe, description, count, workers)

    def _launch(self, recipe: Recipe, drawing: bool) -> Launch:
        launch = Launch(json.dumps(recipe.to_json()), self.allowed_for(recipe), drawing, quiet=True)
        try:
            sandboxes.check_sandbox()
            sandboxed = True
        except SandboxUnavailable as error:
            if recipe.runtime is not None and self.advice is not None:
                raise InputError(
                    f"{recipe.name} has a runtime, whose code runs only in a sandbox. "
                    f"{str(error).strip()} {self.advice}"
                ) from error
            sandboxed = False
        if runtime := _runtime(recipe, self.cache, show=log.info):
            private = tuple(sorted({*self.allowed, *self.private}))
            if not sandboxed:
                return replace(launch, runtime=runtime)
            sandbox = sandboxes.sandbox_for_runtime(runtime, private, self.hidden)
            return replace(launch, runtime=runtime, sandbox=sandbox)
        path = sandboxes.module_path(self.allowed)
        if not sandboxed:
            return replace(launch, path=path)
        sandbox = sandboxes.sandbox_for_modules(self.allowed, path, self.hidden)
        return replace(launch, path=path, sandbox=sandbox)


@dataclass(frozen=True)
class LocalHost:
    """No sandbox and no limits. Without a runtime it plays in this process, unless that is slower.

    `cores` is how many one batch may use: by default, all.
    """

    cores: int | None = None

    def allowed_for(self, recipe: Recipe) -> Allowed:
        return None

    def describe(self, recipe: Recipe, thetas: Sequence[Theta]) -> list[Description]:
        if recipe.runtime is None:
            return IN_PROCESS.describe(recipe, thetas)
        return describe_in_worker(self._launch(recipe, False), None, recipe, thetas)

    def open(
        self,
        recipe: Recipe,
        description: Description,
        count: int,
        *,
        drawing: bool = False,
        apart: bool = False,
        steps: int = 0,
    ) -> Environments:
        launch = self._launch(recipe, drawing)
        workers = 1 if apart else min(self.cores or available_cores(), count, _MOST_FOR_SPEED)
        if recipe.runtime is not None:
            uses_workers = True
        elif apart:
            uses_workers = is_known_to_workers(launch, recipe)
        else:
            may_gain = workers > 1 and not drawing
            uses_workers = may_gain and gains_from_workers(
                launch, recipe, description, count, steps
            )
        if uses_workers:
            joins_in = recipe.runtime is None and not apart
            return WorkerEnvironments(
                launch, None, recipe, description, count, workers, joins_in=joins_in
            )
        return IN_PROCESS.open(recipe, description, count, drawing=drawing)

    def _launch(self, recipe: Recipe, drawing: bool) -> Launch:
        launch = Launch(json.dumps(recipe.to_json()), None, drawing, quiet=False)
        if runtime := _runtime(recipe, user_cache()):
            return replace(launch, runtime=runtime)
        path = tuple(str(Path(entry).absolute()) for entry in sys.path)
        return replace(launch, path=path, folder=str(Path.cwd()))


def server_host(
    home: Path, allowed: Collection[str], limits: WorkerLimits, hidden: Collection[Path]
) -> GuardedHost:
    advice = "Without one, a server plays only the modules that its operator allows."
    return GuardedHost(tuple(allowed), home.resolve(), limits, tuple(hidden), advice=advice)


def local_host(cores: int | None = None) -> LocalHost:
    return LocalHost(cores)


def verifying_host(allowed: Collection[str], advice: str | None) -> GuardedHost:
    """`advice` says how to run a bundle's code without a sandbox. None says that it may be."""
    return GuardedHost(tuple(allowed), user_cache(), _VERIFYING, advice=advice)


def _runtime(recipe: Recipe, cache: Path, **options: Any) -> Runtime | None:
    if recipe.runtime is None:
        return None
    return build_runtime(RuntimeSpec.model_validate(recipe.runtime), cache, **options)
