"""A Gymnasium environment as a domain. Only its host ever runs the environment's code."""

from dataclasses import dataclass, replace
from typing import ClassVar

from blindtrial_envs.domain import Domain
from blindtrial_envs.gym.description import Description
from blindtrial_envs.gym.finding import check_recipe
from blindtrial_envs.gym.host import Host
from blindtrial_envs.gym.loops import STAND_IN
from blindtrial_envs.gym.recipe import Recipe
from blindtrial_envs.spaces import with_examples

# For an environment that states no time limit, by version. A large task gets less than the second.
DEFAULT_TIME_LIMITS = {1: 1000, 2: 100_000}


@dataclass(frozen=True, eq=False, kw_only=True)
class GymDomain(Domain):
    recipe: Recipe
    description: Description
    host: Host
    compiled: ClassVar[bool] = False


def gym_domain(recipe: Recipe, host: Host, description: Description | None = None) -> GymDomain:
    """Without a description, the host builds the environment once, with no theta."""
    guard = host.allowed_for(recipe)
    check_recipe(recipe, guard)
    description = description or host.describe(recipe, [{}])[0]
    texts = description.texts or {}
    kind = "PettingZoo game" if recipe.is_game else "Gymnasium environment"
    return GymDomain(
        name=recipe.name,
        version=recipe.version,
        doc=f"The {kind} {recipe.module_and_id[1]}.",
        parameters=tuple(replace(x, guard=guard) for x in description.settings.values()),
        state=STAND_IN.state,
        observation_space=with_examples(description.observation_space, texts, ("observation",)),
        action_space=description.action_space,
        info_space=with_examples(description.info_space, texts, ("info",)),
        max_episode_steps=description.time_limit or DEFAULT_TIME_LIMITS[recipe.version],
        reset=STAND_IN.reset,
        step=STAND_IN.step,
        observe=STAND_IN.observe,
        recipe=recipe,
        description=description,
        host=host,
    )
