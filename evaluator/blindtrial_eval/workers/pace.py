"""Whether local play can move an environment to workers, and whether it gains by that.

An id may have been registered or changed by the caller's script, which no worker runs.
"""

import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from blindtrial_envs.errors import BlindtrialError
from blindtrial_envs.gym.bare import BareEnvironments
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.environments import RESET, STEP, Environments, Layouts, Orders
from blindtrial_envs.gym.random_play import mask_in
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_eval.workers.batch import WorkerEnvironments, describe_in_worker
from blindtrial_eval.workers.launch import Launch

# Starting workers takes about half of the first, and a round trip about a fifth of the second.
_LEAST_SECONDS, _LEAST_ROUND_SECONDS = 2.0, 0.0003
# Below this many steps in all, even finding out is not worth it.
_FEWEST_STEPS = 1000
_STEPS_TRIED = 4


def is_known_to_workers(launch: Launch, recipe: Recipe) -> bool:
    try:
        describe_in_worker(launch, None, recipe, [{}])
    except BlindtrialError:
        return False
    return True


def gains_from_workers(
    launch: Launch, recipe: Recipe, description: Description, count: int, steps: int
) -> bool:
    """The user's own code stays here, where a debugger can stop in it."""
    if count * steps < _FEWEST_STEPS or recipe.factory or _is_debugged():
        return False
    with closing(BareEnvironments(recipe, description, 1, None)) as here:
        seen, seconds = _try(here, here.layouts)
        installed = bool(seen) and all(map(_is_installed, here.classes(0)))
    if not installed or count * seconds < max(_LEAST_ROUND_SECONDS, _LEAST_SECONDS / steps):
        return False
    try:
        with closing(WorkerEnvironments(launch, None, recipe, description, 1, 1)) as there:
            return _try(there, here.layouts)[0] == seen
    except BlindtrialError:
        return False


def _try(environments: Environments, layouts: Layouts) -> tuple[list[bytes], float]:
    """What a few steps show, or nothing if they fail; and the time of the quickest."""
    generator, seeds = np.random.default_rng(0), np.zeros((1, 3), np.int64)
    seen, quickest, kind, mask = [], float("inf"), RESET, None
    for number in range(1 + _STEPS_TRIED):
        actions = layouts.actions.spread(generator.random((1, layouts.actions.size)), mask)
        orders = Orders(np.array([kind], np.uint8), actions, seeds, {} if number else {0: {}})
        began = time.perf_counter()
        outcomes = environments.play(orders)
        quickest = min(quickest, time.perf_counter() - began)
        if outcomes.faults:
            return [], quickest
        seen.append(outcomes.observations.tobytes() + outcomes.rewards.tobytes())
        kind, mask = RESET if outcomes.endings[0] else STEP, mask_in(layouts, outcomes)
    return seen, quickest


def _is_installed(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _is_debugged() -> bool:
    monitoring = getattr(sys, "monitoring", None)
    return bool(sys.gettrace() or (monitoring and monitoring.get_tool(monitoring.DEBUGGER_ID)))
