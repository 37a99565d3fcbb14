"""Enrolling many teams: `blindtrial teams import`, `invite`, `invites`, `revoke` and `join`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from blindtrial._cli.options import Slug, Token, Url
from blindtrial._cli.organize.people import Also, warn_of_shared
from blindtrial._cli.printing import print_rows
from blindtrial._cli.server import Server
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json, show_time, warn


def import_roster(
    slug: Slug,
    roster: Annotated[
        Path, Argument(help="Canvas's or Moodle's export, or a table of student_id and team.")
    ],
    out: Annotated[
        Path | None, Option(help="The file of tokens to add to. [default: SLUG-tokens.csv]")
    ] = None,
    reset_missing: Annotated[
        bool, Option("--reset-missing", help="Reset the tokens that the file lacks.")
    ] = False,
    solo: Annotated[
        bool, Option("--solo", help="Give everyone who has no team one of their own.")
    ] = False,
    also: Also = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Enrol a class and write each student's token to a file. Safe to repeat."""
    from blindtrial._client.token_file import UnsavedTokensError

    out = out or Path(Path(f"{slug}-tokens.csv").name)
    try:
        with Server(url, token).client as client:
            enrolment = client.import_roster(
                slug, roster, out=out, reset_missing=reset_missing, solo=solo, also=also or ()
            )
    except UnsavedTokensError as error:
        print(error.text, end="")
        raise InputError(f"{error} Keep the tokens above.") from None
    for move in enrolment["moved"]:
        warn(f"{move['student_id']} moved from {move['left']} to {move['joined']}.")
    for team in dict.fromkeys(enrolment["shared_tokens"]):
        warn_of_shared(team)
    if missing := enrolment["missing_people"]:
        warn(
            f"{out} has no current token for: {_some(missing)}. Name the file that has them "
            "with --out, or give those people new tokens with --reset-missing."
        )
    if alone := enrolment["without_team"]:
        warn(
            f"No team, and so no token, for: {_some(alone)}. Import their groups, "
            "or give each a team of their own with --solo."
        )
    counts = {"students": enrolment["students"], "new_students": enrolment["new_students"]}
    counts |= {"teams": len(enrolment["teams"]), "new_teams": enrolment["new_teams"]}
    if as_json:
        more = {"moved": enrolment["moved"], "missing_tokens": enrolment["missing_tokens"]}
        more |= {"missing_people": missing, "without_team": alone}
        return print_json({"path": str(out), **counts, **more})
    summary = "Students: {students} ({new_students} new). Teams: {teams} ({new_teams} new)."
    print(summary.format(**counts))
    if enrolment["people"]:
        print(f"Their tokens are in {out}. Keep it: the server cannot show them again.")


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:20]) + (f" and {len(ids) - 20:,} more" if ids[20:] else "")


def invite(
    server: Server,
    slug: Slug,
    max_teams: Annotated[int | None, Option(help="How many may join with it.")] = None,
) -> None:
    """Make a code with which teams add themselves."""
    made = server.client.invite(slug, max_teams=max_teams)
    server.exit_if_json(made)
    print(f"Invite {made['id']}. Its code cannot be shown again. A team joins with:")
    print(f"blindtrial teams join {slug} NAME --code {made['code']} --url {server.client.url}")


def invites(server: Server, slug: Slug) -> None:
    """List the invites, without their codes."""
    found = server.client.invites(slug)
    server.exit_if_json(found)
    rows = (
        (
            *(own["id"], show_time(own["created_at"]), own["teams"], own["max_teams"] or ""),
            show_time(own["revoked_at"]) if own["revoked_at"] else "",
        )
        for own in found
    )
    print_rows(["Invite", "Made", "Joined", "Limit", "Revoked"], rows, empty="No invites.")


def revoke(
    server: Server,
    slug: Slug,
    number: Annotated[int, Argument(metavar="INVITE", help="As `teams invites` shows it.")],
) -> None:
    """Let nobody else join with an invite's code."""
    ended = server.client.revoke_invite(slug, number)
    server.exit_if_json(ended)
    print(f"Revoked invite {number}. Teams that joined with it stay ({ended['teams']}).")


def join(
    slug: Slug,
    name: Annotated[str, Argument(help="Your team's name, as boards will show it.")],
    code: Annotated[str, Option("--code", metavar="CODE", help="From an organizer.")],
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Add your own team with an invite code, and print its token."""
    with Server(url).client as client:
        team = client.join(slug, name, code)
    if as_json:
        return print_json(team)
    print(f"{team['name']} has joined. Keep its token, which cannot be shown again:")
    print(f"export BLINDTRIAL_TOKEN={team['token']}")
