"""Does what an organizer and three teams would, through the SDK and over the network."""

import sys
from itertools import count
from pathlib import Path

from blindtrial import Client, RefusedError
from blindtrial._cli.common import print_json
from blindtrial._cli.ranking import print_ranking
from blindtrial_eval.spec.reading import read_structure
from blindtrial_server.demo.agents import Rule
from blindtrial_server.serving import WebServer

TEAMS = {"random": "random", "rule": Rule, "sarsa": "sarsa"}


def play_demo(server: WebServer, *, as_json: bool, stays: bool) -> None:
    with Client(server.url, server.admin_token) as organizer:
        slug = _create(organizer)
        _say(f"Created the secret competition {slug} on {server.url}.")
        _say("Three teams play its test stage over HTTP. The first start compiles the engine.\n")
        tokens = {name: organizer.add_team(slug, name) for name in TEAMS}
        for name, agent in TEAMS.items():
            with Client(server.url, tokens[name]) as team:
                team.run(slug, agent, stage="test", progress=True)
        organizer.close_competition(slug)
        ranking = organizer.leaderboard(slug, "test")
    _say("")
    if as_json:
        print_json(ranking)
    else:
        print_ranking(ranking, f"{slug}: test board")
    sys.stdout.flush()
    if stays:
        _say(f"\nStill serving; Ctrl-C stops it. The routes are at {server.url}/docs")
        _say(f"The admin token is in {server.settings.admin_token_file}")


def _create(organizer: Client) -> str:
    """A home folder may hold earlier demos, so take the first slug that is free."""
    competition = read_structure(Path(__file__).with_name("competition.toml"))
    for number in count(2):
        try:
            return str(organizer.create(competition)["slug"])
        except RefusedError as error:
            if error.code != "slug_taken":
                raise
            competition["slug"] = f"demo-{number}"
    raise AssertionError


def _say(message: str) -> None:
    print(message, file=sys.stderr)
