"""`blindtrial film`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from blindtrial._cli.compete.agent_options import read_params
from blindtrial._cli.options import AgentName, CompetitionFile, Params, ParamsFile, Seed
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json


def film(
    file: CompetitionFile,
    agent: AgentName,
    out: Annotated[Path, Option(metavar="FILE", help="The .mp4 or .gif to write.")],
    task: Annotated[str | None, Option(help="Which task, if there are several.")] = None,
    lane: Annotated[int, Option(help="Which lane, counted from 0.")] = 0,
    episode: Annotated[
        str, Option(metavar="N|last", help="Which episode, counted from 1, probes included.")
    ] = "1",
    seed: Seed = None,
    param: Params = None,
    params: ParamsFile = None,
    as_json: Json = False,
) -> None:
    """Record one of an agent's episodes as a video."""
    from blindtrial._local.film import film_agent
    from blindtrial._local.reading import read_competition
    from blindtrial_eval.hosted.submission.opening import read_agent
    from blindtrial_eval.play.agents import as_agent

    competition, index = read_competition(file), _episode_index(episode)
    given = read_agent(agent, read_params(param, params), seed)
    path = out.absolute()  # a folder's agent is played inside that folder
    # What agents print must not get into the JSON.
    with redirect_stdout(sys.stderr if as_json else sys.stdout), given.opened() as bare:
        found, seed = as_agent(bare.make, given.params, bare.name), given.seed
        video = film_agent(competition, found, task, path, lane=lane, episode=index, seed=seed)
    made = video.episode
    if as_json:
        facts = {"episode": made.number + 1, "probe": made.probe, "steps": made.steps}
        print_json({**facts, "return": made.reward, "frames": video.frames, "cut": video.cut})
    else:
        print(
            f"Episode {made.number + 1:,}{', a probe,' * made.probe} returned {made.reward:,.6g} "
            f"in {made.steps:,} step{'s' * (made.steps != 1)}. "
            f"Its {'first ' * video.cut}{video.frames:,} frames are in {out}."
        )


def _episode_index(typed: str) -> int | None:
    """Counted from 0; None for the last."""
    word = typed.strip().lower()
    if word == "last":
        return None
    if not (word.isdecimal() and len(word) < 20 and int(word) > 0):
        raise InputError(f"--episode takes a number from 1, or last, not {typed!r:.40}.")
    return int(word) - 1
