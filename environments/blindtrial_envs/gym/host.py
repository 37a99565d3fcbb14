"""Where a task's environments run, and what they may import.

The hosts that start processes are in `blindtrial_eval.workers`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from blindtrial_envs.errors import InputError
from blindtrial_envs.gym.bare import BareEnvironments
from blindtrial_envs.gym.description import Description, describe
from blindtrial_envs.gym.environments import Environments
from blindtrial_envs.gym.finding import Allowed
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.parameters import Theta


class Host(Protocol):
    """It can be hashed, and pickled for another machine that shares the server's home."""

    def allowed_for(self, recipe: Recipe) -> Allowed:
        """The modules that this recipe may import."""

    def describe(self, recipe: Recipe, thetas: Sequence[Theta]) -> list[Description]:
        """The environment at each theta; or `InputError`, even if it crashes or hangs."""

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
        """`apart` asks for one process of its own. Each place will take about so many `steps`."""


@dataclass(frozen=True)
class InProcessHost:
    """It starts no process, whatever it is asked."""

    allowed: tuple[str, ...] | None = None

    def allowed_for(self, recipe: Recipe) -> Allowed:
        return self.allowed

    def describe(self, recipe: Recipe, thetas: Sequence[Theta]) -> list[Description]:
        _refuse_a_runtime(recipe)
        return [describe(recipe, theta, self.allowed) for theta in thetas]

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
        _refuse_a_runtime(recipe)
        return BareEnvironments(recipe, description, count, self.allowed, drawing=drawing)


IN_PROCESS = InProcessHost()


def _refuse_a_runtime(recipe: Recipe) -> None:
    if recipe.runtime is not None:
        raise InputError(f"{recipe.name} has a runtime, so it cannot be played in this process")
