"""Plays an agent on this machine, with the engine that the server uses."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blindtrial._local.held_out import TuningSource, held_out_rows
from blindtrial._local.reading import read_competition, try_once
from blindtrial._local.repeated_rows import once_per_theta
from blindtrial._progress import progress_bars
from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.batches import Sharing
from blindtrial_eval.batch.evaluation import play_shared
from blindtrial_eval.hosted.submission.opening import read_agent
from blindtrial_eval.play.agents import as_agent
from blindtrial_eval.play.result import Result, make_result
from blindtrial_eval.spec.arguments import STAGES, whole_number
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.criteria import By
from blindtrial_eval.spec.draws import SECRET_BYTES, Draw, local_secret
from blindtrial_eval.spec.limits import check_size, check_stages
from blindtrial_eval.spec.reading import Source
from blindtrial_eval.spec.stages import MAX_LANES, Stage

if TYPE_CHECKING:
    from blindtrial_eval.stats.result import Ranking


def evaluate(
    competition: Source,
    agent: Any,
    *,
    lanes: int | None = None,
    seed: int | None = None,
    params: Mapping[str, Any] | None = None,
    held_out: TuningSource | Sequence[TuningSource] | None = None,
    stage: Stage | None = None,
    secret: str | None = None,
    workers: int = 1,
    journal: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Score an agent on a competition file, or on the same structure as a mapping.

    The agent is code, a reference agent's name, or whatever can be submitted. `seed` and `params`
    override an `agent.toml`'s; without either, the seed is 0.

    `lanes` is for each task: by default the validation stage's number, or a table's rows. `seed`
    picks the lanes and seeds the agent, so agents given one seed meet the same lanes. `params`
    reach the agent as keywords. With a competition's `secret` (in hex) and a `stage`, the lanes
    are the ones that its server plays.

    A table gives one score for each row: more `lanes` than rows repeat them, and are averaged.
    `held_out` is what `tune` returned, or the file that it wrote, or a list of those: then just
    the rows that they set aside are played.

    Several `workers` share out the lanes, each in a process of its own. A `journal` is a folder
    that keeps finished lanes, so that the same call plays only those that are missing.
    """
    if held_out is not None and stage is not None:
        raise InputError("A stage has rows of its own, so give held_out or a stage, not both.")
    spec, given = read_competition(competition), read_agent(agent, params, seed)
    return play_agent(
        spec,
        Sharing(given, workers, journal),
        lanes=lanes,
        seed=given.seed,
        rows=None if held_out is None else held_out_rows(spec, held_out),
        stage=stage,
        secret=secret,
        progress=progress,
    )


def play_agent(
    competition: Competition,
    sharing: Sharing,
    *,
    name: str | None = None,
    lanes: int | None,
    seed: int,
    rows: Mapping[str, Sequence[int]] | None = None,
    stage: Stage | None = None,
    secret: str | None = None,
    progress: bool | None = None,
) -> Result:
    """`seed` picks the lanes. `rows` are those to play of each table, if not all."""
    draw = _draw(competition, seed, stage, secret)
    rows = rows or {}
    counts = _lane_counts(draw, lanes, rows)
    try_once(competition)
    ranges: dict[str, Sequence[int]] = {task: range(count) for task, count in counts.items()}
    for task, own in rows.items():
        # Lane `row + n * size` plays that row for the nth time.
        size, places = len(competition.task(task).table or ()), ranges[task]
        ranges[task] = [own[i % len(own)] + i // len(own) * size for i in places]
    given = sharing.agent
    # The agent may be played from its own folder.
    sharing = replace(sharing, journal=sharing.journal and Path(sharing.journal).absolute())
    with given.opened() as found:
        agent = as_agent(found.make, given.params, name or found.name)
        with progress_bars([f"{agent.name} on {task}" for task in counts], progress) as show:
            outcomes = play_shared(draw, agent, ranges, given.seed, show, sharing)
    if draw.stage == "local":
        outcomes = once_per_theta(competition, ranges, outcomes)
    lanes_id = _lanes_id(draw, counts, rows)
    return make_result(agent.name, outcomes, lanes_id, criteria=competition.criteria())


def rank_as_declared(
    competition: Competition,
    scores: Mapping[str, Any],
    metrics: Mapping[str, Any],
    by: By,
    *,
    claims: bool,
) -> "Ranking":
    """Rank local scores and metrics, by agent and task, as the file's board would."""
    from blindtrial_eval.reports.board import rank_competition

    return rank_competition(
        competition.model_copy(update={"ranking": by}), scores, metrics, claims=claims
    )


def _draw(competition: Competition, seed: int, stage: Stage | None, secret: str | None) -> Draw:
    if stage is None and secret is None:
        return Draw(competition, local_secret(seed), "local")
    if stage not in STAGES or secret is None:
        raise InputError(
            "Give both a secret and a stage (practice, validation or test), or neither."
        )
    try:
        key = bytes.fromhex(secret)
    except (TypeError, ValueError):
        key = b""
    if len(key) != SECRET_BYTES:
        raise InputError(f"A secret is {2 * SECRET_BYTES} hexadecimal digits.")
    check_stages(competition)
    return Draw(competition, key, stage, seed)


def _lane_counts(
    draw: Draw, lanes: int | None, rows: Mapping[str, Sequence[int]]
) -> dict[str, int]:
    competition = draw.competition
    if lanes is not None:
        counts = [whole_number("lanes", lanes, 1, MAX_LANES)] * len(competition.tasks)
    elif draw.stage == "local":
        counts = [
            len(rows.get(task.name) or task.table or ()) or competition.validation.lanes
            for task in competition.tasks
        ]
    else:
        counts = [competition.lanes(draw.stage)] * len(competition.tasks)
    check_size(competition, max(counts), scored=draw.scored)
    return {task.name: count for task, count in zip(competition.tasks, counts, strict=True)}


def _lanes_id(draw: Draw, counts: Mapping[str, int], rows: Mapping[str, Sequence[int]]) -> str:
    tasks = draw.competition.written()["tasks"]
    identity = [tasks, counts, draw.secret.hex(), draw.stage, 0 if draw.scored else draw.seed]
    identity += [rows] if rows else []
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
