"""How teams come to be: `blindtrial teams import`, `invite`, `invites`, `revoke` and `join`."""

from pathlib import Path
from typing import Annotated

import typer

from blindtrial._cli.listing import fetch_items, print_rows
from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json, warn


def import_roster(
    slug: Slug,
    roster: Annotated[Path, typer.Argument(help="A table with the columns student_id and team.")],
    out: Annotated[
        Path | None, typer.Option(help="The file of tokens to add to. [default: SLUG-tokens.csv]")
    ] = None,
    reset_missing: Annotated[
        bool, typer.Option("--reset-missing", help="Reset the tokens that the file lacks.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Enrol a class and write each student's token to a file. Safe to repeat."""
    from blindtrial._cli.organize.token_file import token_file
    from blindtrial._client.api import route
    from blindtrial_eval.files.sheets import read_sheet
    from blindtrial_eval.tables.roster import ROSTER_COLUMNS, roster_of

    students = [dict(student) for student in roster_of(read_sheet(roster, expect=ROSTER_COLUMNS))]
    out = out or Path(Path(f"{slug}-tokens.csv").name)
    with token_file(out) as tokens, connect(url, token) as api:
        enrolment = api.post(route("competitions", slug, "roster"), {"students": students})
        teams = enrolment["teams"]
        new_teams = sum(team["token"] is not None for team in teams)
        try:
            missing = tokens.add(teams)
            if reset_missing:
                for team in (team for team in teams if team["name"] in missing):
                    reset = api.post(route("competitions", slug, "teams", team["name"], "token"))
                    tokens.add([team | reset])
                missing = []
        finally:
            try:
                tokens.save()
            except OSError as error:
                print(tokens.text(), end="")
                raise InputError(f"Cannot write {out}: {error}. Keep the tokens above.") from None
    for move in enrolment["moved"]:
        warn(
            f"{move['student_id']} moved from {move['left']} to {move['joined']}, "
            "and still knows the old team's token until you reset it."
        )
    if missing:
        warn(
            f"{out} has no current token for: {', '.join(missing)}. Name the file that has them "
            "with --out, or give those teams new tokens with --reset-missing."
        )
    counts = {"students": len(students), "new_students": enrolment["new_students"]}
    counts |= {"teams": len(teams), "new_teams": new_teams}
    if as_json:
        more = {"moved": enrolment["moved"], "missing_tokens": missing}
        return print_json({"path": str(out), **counts, **more})
    print(
        "Students: {students} ({new_students} new). Teams: {teams} ({new_teams} new).".format(
            **counts
        )
    )
    print(f"Their tokens are in {out}. Keep it: the server cannot show them again.")


def invite(
    slug: Slug,
    max_teams: Annotated[int | None, typer.Option(help="How many may join with it.")] = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Make a code with which teams add themselves."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        made = api.post(route("competitions", slug, "invites"), {"max_teams": max_teams})
    if as_json:
        return print_json(made)
    print(f"Invite {made['id']}. Its code cannot be shown again. A team joins with:")
    print(f"blindtrial teams join {slug} NAME --code {made['code']} --url {api.url}")


def invites(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the invites, without their codes."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        found = fetch_items(api, route("competitions", slug, "invites"))
    if as_json:
        return print_json(found)
    rows = (
        (
            *(own["id"], show_time(own["created_at"]), own["teams"], own["max_teams"] or ""),
            show_time(own["revoked_at"]) if own["revoked_at"] else "",
        )
        for own in found
    )
    print_rows(["Invite", "Made", "Joined", "Limit", "Revoked"], rows, empty="No invites.")


def revoke(
    slug: Slug,
    number: Annotated[int, typer.Argument(metavar="INVITE", help="As `teams invites` shows it.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Let nobody else join with an invite's code."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        ended = api.post(route("competitions", slug, "invites", number, "revoke"), repeatable=True)
    if as_json:
        return print_json(ended)
    print(f"Revoked invite {number}. Teams that joined with it stay ({ended['teams']}).")


def join(
    slug: Slug,
    name: Annotated[str, typer.Argument(help="Your team's name, as boards will show it.")],
    code: Annotated[str, typer.Option("--code", metavar="CODE", help="From an organizer.")],
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Add your own team with an invite code, and print its token."""
    from blindtrial._client.api import route

    with connect(url, None) as api:
        team = api.post(route("competitions", slug, "join"), {"name": name, "code": code})
    if as_json:
        return print_json(team)
    print(f"{team['name']} has joined. Keep its token, which cannot be shown again:")
    print(f"export BLINDTRIAL_TOKEN={team['token']}")
