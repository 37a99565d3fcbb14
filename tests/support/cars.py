"""Small mountain-car competitions, and a policy that solves them."""

import tomli_w


def car(methodology="open", **task):
    budget = {} if "steps" in task else {"episodes": 3}
    own = {"name": "car", "domain": "mountain-car", "max_episode_steps": 200} | budget | task
    return {"slug": "car", "methodology": methodology, "tasks": [own], "validation": {"lanes": 6}}


def save(competition, path):
    path.write_text(tomli_w.dumps(competition))
    return path


def pump(observation, push=2):
    """With `push = 2` it pushes along its velocity, and arrives; with 1 it only coasts."""
    return push if observation[1] >= 0 else 2 - push
