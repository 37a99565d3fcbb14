"""Plays an agent on this machine, with the engine that the server uses."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from blindtrial._naming import find_agent, whole_number
from blindtrial._progress import progress_bars
from blindtrial_envs.errors import InputError
from blindtrial_eval.draws import SECRET_BYTES, Draw, local_secret
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.play.result import Result, make_result
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.limits import check_playable, check_size
from blindtrial_eval.spec.reading import Source, read_competition
from blindtrial_eval.spec.stages import MAX_LANES, Stage


def evaluate(
    competition: Source,
    agent: Any,
    *,
    lanes: int | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    stage: Stage | None = None,
    secret: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Score an agent on a competition file, or on the same structure as a mapping.

    `lanes` is for each task: by default the validation stage's number, or a table's rows. `seed`
    picks the lanes and seeds the agent, so agents given one seed meet the same lanes. `params`
    reach the agent as keywords. With a competition's `secret` (in hex) and a `stage`, the lanes
    are the ones that its server plays.
    """
    seed = whole_number("seed", seed, 0)
    draw = _draw(read_competition(competition), seed, stage, secret)
    counts = _lane_counts(draw, lanes)
    found = find_agent(agent, params)
    with progress_bars([f"{found.name} on {task}" for task in counts], progress) as show:
        ranges = {task: range(count) for task, count in counts.items()}
        outcomes = play_locally(draw, found, ranges, seed, show)
    return make_result(found.name, outcomes, _lanes_id(draw, counts))


def _draw(competition: Competition, seed: int, stage: Stage | None, secret: str | None) -> Draw:
    if stage is None and secret is None:
        return Draw(competition, local_secret(seed), "local")
    if stage not in ("practice", "validation", "test") or secret is None:
        raise InputError(
            "Give both a secret and a stage (practice, validation or test), or neither."
        )
    try:
        key = bytes.fromhex(secret)
    except (TypeError, ValueError):
        key = b""
    if len(key) != SECRET_BYTES:
        raise InputError(f"A secret is {2 * SECRET_BYTES} hexadecimal digits.")
    check_playable(competition)
    return Draw(competition, key, stage, seed)


def _lane_counts(draw: Draw, lanes: int | None) -> dict[str, int]:
    competition = draw.competition
    if lanes is not None:
        counts = [whole_number("lanes", lanes, 1, MAX_LANES)] * len(competition.tasks)
    elif draw.stage == "local":
        counts = [
            len(task.table or ()) or competition.validation.lanes for task in competition.tasks
        ]
    else:
        counts = [competition.lanes(draw.stage)] * len(competition.tasks)
    check_size(competition, max(counts), scored=draw.scored)
    return {task.name: count for task, count in zip(competition.tasks, counts, strict=True)}


def _lanes_id(draw: Draw, counts: Mapping[str, int]) -> str:
    tasks = draw.competition.stored()["tasks"]
    identity = [tasks, counts, draw.secret.hex(), draw.stage, 0 if draw.scored else draw.seed]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
