"""Small competitions on a real server, for bad input to be aimed at."""

from tests.support.organizing import brief_competition, play, reveal
from tests.support.server import Host, Team, ok


def competition(**sections: object) -> dict:
    stages = {"validation": {"lanes": 3, "runs_per_day": 1000}, "test": {"lanes": 3}}
    return brief_competition(**stages, **sections)


def played_competition(host: Host, *stages: str, **sections: object) -> Team:
    """Two teams have played these stages. Return the one named Owls."""
    slug = host.create(competition(**sections))
    teams = [host.team(slug, name) for name in ("Owls", "Larks")]
    for team in teams:
        for stage in stages:
            play(team, stage)
    return teams[0]


def finished_competition(host: Host) -> Team:
    team = played_competition(host, "validation", "test")
    host.close_competition(team.slug)
    ok(reveal(host, team.slug))
    return team
