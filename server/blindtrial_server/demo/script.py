"""Does what an organizer and five teams would, through the SDK and over the network."""

import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from blindtrial import Client, RefusedError
from blindtrial_eval.spec.reading import read_structure
from blindtrial_eval.terminal.commands import print_json
from blindtrial_eval.terminal.rankings import print_ranking
from blindtrial_server.demo.agents import Doubter, Metronome, Rule
from blindtrial_server.serving import WebServer
from blindtrial_server.usecases.sessions import new_link

# Each team's agent, and its parameters.
TEAMS: dict[str, tuple[Any, dict[str, Any]]] = {
    "doubter": (Doubter, {}),
    "metronome": (Metronome, {}),
    "random": ("random", {}),
    "rule": (Rule, {}),
    "sarsa": ("sarsa", {"alpha": 1.0, "epsilon": 0.0, "lambda_": 0.9, "tiles": 3}),
}
_HERE = Path(__file__).parent
_BASELINE_SECONDS = 120


def play_demo(server: WebServer, *, as_json: bool, stays: bool) -> None:
    with Client(server.url, server.admin_token) as organizer:
        slug = _create(organizer, read_structure(_HERE / "competition.toml"))
        _say(f"Created the secret competition {slug} on {server.url}.")
        _say("Five teams play validation and then the test, over HTTP. A first start compiles.\n")
        for name, (agent, params) in TEAMS.items():
            with Client(server.url, organizer.add_team(slug, name)) as team:
                team.run(slug, agent, stage="validation", params=params, progress=False)
                team.run(slug, agent, stage="test", params=params, progress=True)
        _close_and_reveal(server, organizer, slug)
        ranking = organizer.leaderboard(slug, "test")
        _say("")
        if as_json:
            print_json(ranking)
        else:
            print_ranking(ranking, f"{slug}: test board")
        sys.stdout.flush()
        if stays:
            _invite(server, organizer, slug)


def _create(organizer: Client, competition: dict[str, Any]) -> str:
    """A home folder may hold earlier demos, so take the first slug that is free."""
    stem = competition["slug"]
    for number in count(2):
        try:
            return str(organizer.create(competition)["slug"])
        except RefusedError as error:
            if error.code != "slug_taken":
                raise
            competition["slug"] = f"{stem}-{number}"
    raise AssertionError


def _close_and_reveal(server: WebServer, organizer: Client, slug: str) -> None:
    # The server has been playing the baseline meanwhile.
    deadline = time.monotonic() + _BASELINE_SECONDS * server.settings.plays_jobs
    while organizer.jobs(slug) and time.monotonic() < deadline:
        time.sleep(0.2)
    # Without workers it is never played, and would keep the board sealed.
    for fault in organizer.faults(slug):
        organizer.rule_on_fault(fault["run"], "void")
    organizer.close_competition(slug)
    organizer.reveal(slug)


def _invite(server: WebServer, organizer: Client, finished: str) -> None:
    """Leave a second competition open, with a team whose pages the reader can try."""
    competition = read_structure(_HERE / "competition.toml") | {
        "slug": "demo-open",
        "title": "Your turn",
        "description": "The same car, with its distribution in the open. Play it, then close it.",
        "methodology": "open",
        "practice": {"thetas": 3},
    }
    slug = _create(organizer, competition)
    token = organizer.add_team(slug, "your team")
    with Client(server.url, token) as team:
        team.run(slug, Doubter, stage="validation", progress=False)
        # A machine without a sandbox refuses uploads, and its dashboard says why.
        with suppress(RefusedError):
            team.submit(slug, _HERE / "talker.py")
    with server.app.state.context.database.write() as session:
        links = [server.url + new_link(session, own) for own in (server.admin_token, token)]
    _say("\nStill serving; Ctrl-C stops it. Each sign-in link works once, within the hour.")
    _say(f"  The board                 {server.url}/competitions/{finished}")
    _say(f"  Sign in as the organizer  {links[0]}")
    _say(f"  Sign in as a team         {links[1]}")
    _say(f"That team plays in {slug}, which is still open. Its token is {token}")
    _say(f"The admin token is in {server.settings.admin_token_file}")


def _say(message: str) -> None:
    print(message, file=sys.stderr)
