"""`blindtrial teams`."""

from typing import Annotated, Any

import typer

from blindtrial._cli.listing import fetch_items, print_rows
from blindtrial._cli.organize import enrolment as enrol
from blindtrial._cli.organize.competitions import Reason, moment_or_none
from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_eval.terminal.commands import Json, new_app, print_json

app = new_app("Manage a competition's teams.")

Team = Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")]


@app.command()
def add(
    slug: Slug,
    name: Annotated[str, typer.Argument(help="The team's name, as boards will show it.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Add a team and print its token, which cannot be shown again."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        team = api.post(route("competitions", slug, "teams"), {"name": name})
    if as_json:
        print_json(team)
    else:
        print(f"Added {team['name']}. Its token, which cannot be shown again:\n{team['token']}")


app.command("import")(enrol.import_roster)
app.command()(enrol.invite)
app.command()(enrol.invites)
app.command()(enrol.revoke)
app.command()(enrol.join)


@app.command("list")
def list_teams(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the teams, with their students and the runs that they have left."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        teams = fetch_items(api, route("competitions", slug, "teams"))
    if as_json:
        return print_json(teams)
    rows = (
        (
            team["name"],
            *(f"{quota['left']} of {quota['limit']}" for quota in team["quotas"].values()),
            ", ".join(team["students"]),
            "; ".join(["disqualified"] * team["disqualified"] + _extensions(team)),
        )
        for team in teams
    )
    header = ["Team", "Validation left", "Test left", "Students", "Notes"]
    print_rows(header, rows, empty="No teams yet.")


@app.command()
def reset(
    slug: Slug, name: Team, url: Url = None, token: Token = None, as_json: Json = False
) -> None:
    """Give a team a new token. The old one stops working at once."""
    team = _post(url, token, slug, name, "token")
    if as_json:
        return print_json(team)
    print(f"The new token of {team['name']}, which cannot be shown again:\n{team['token']}")


@app.command()
def extend(
    slug: Slug,
    name: Team,
    closes: Annotated[
        str,
        typer.Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none withdraws it."),
    ],
    stage: Annotated[str, typer.Option(help="practice, validation or test.")] = "test",
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Give one team a later close of a stage."""
    body = {"stage": stage.lower(), "closes": moment_or_none(closes)}
    team = _post(url, token, slug, name, "extension", body)
    if as_json:
        return print_json(team)
    print(f"{team['name']}: {'; '.join(_extensions(team)) or 'no extension'}.")


@app.command()
def disqualify(
    slug: Slug,
    name: Team,
    reason: Reason = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Take a team off the boards, end its open runs and admit no more."""
    team = _post(url, token, slug, name, "disqualify", {"reason": reason})
    if as_json:
        return print_json(team)
    print(f"Disqualified {team['name']}. `blindtrial teams restore` brings it back.")


@app.command()
def restore(
    slug: Slug, name: Team, url: Url = None, token: Token = None, as_json: Json = False
) -> None:
    """Undo a disqualification."""
    team = _post(url, token, slug, name, "restore")
    if as_json:
        return print_json(team)
    print(f"Restored {team['name']}. A run that was cut short stays charged until you refund it.")


def _post(
    url: str | None, token: str | None, slug: str, name: str, action: str, body: Any = None
) -> Any:
    from blindtrial._client.api import route

    with connect(url, token) as api:
        return api.post(route("competitions", slug, "teams", name, action), body, repeatable=True)


def _extensions(team: dict[str, Any]) -> list[str]:
    return [f"{stage} until {show_time(closes)}" for stage, closes in team["extensions"].items()]
