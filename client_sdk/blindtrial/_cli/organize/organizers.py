"""Who organizes, and what they have done: `blindtrial organizers` and `audit`."""

import json
from typing import Annotated, Any

import typer

from blindtrial._cli.options import Limit, Token, Url, connect
from blindtrial._cli.printing import print_rows, say_if_cut
from blindtrial_eval.terminal.commands import Json, new_app, print_json, show_time

app = new_app("Manage a server's organizers.")


@app.command()
def add(name: str, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Add an organizer, who can act on every competition. For the admin."""
    with connect(url, token) as client:
        added = client.add_organizer(name)
    if as_json:
        return print_json(added)
    print(f"Added {added['name']}. Their token, which cannot be shown again:\n{added['token']}")


@app.command("list")
def list_organizers(url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the organizers."""
    with connect(url, token) as client:
        found = client.organizers()
    if as_json:
        return print_json(found)
    rows = ((own["name"], show_time(own["created_at"])) for own in found)
    print_rows(["Organizer", "Added"], rows, empty="No organizers.")


@app.command()
def remove(name: str, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Remove an organizer, whose token stops working. For the admin."""

    with connect(url, token) as client:
        removed = client.remove_organizer(name)
    if as_json:
        return print_json(removed)
    print(f"Removed {removed['name']}.")


def audit(
    slug: Annotated[
        str | None, typer.Argument(metavar="[SLUG]", help="[default: the whole server]")
    ] = None,
    limit: Limit = 100,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show what organizers have done."""
    with connect(url, token) as client:
        entries = client.audit(slug, limit=limit)
    if as_json:
        return print_json(entries)
    rows = (
        (
            *(show_time(entry["at"]), entry["organizer"], entry["competition"] or ""),
            *(entry["action"], _details(entry["details"])),
        )
        for entry in entries
    )
    print_rows(
        ["When", "Organizer", "Competition", "Action", "Details"], rows, empty="Nothing yet."
    )
    say_if_cut(entries, limit)


def _details(details: dict[str, Any]) -> str:
    text = " ".join(f"{key}={json.dumps(x, ensure_ascii=False)}" for key, x in details.items())
    return text if len(text) <= 200 else f"{text[:200]}… (--json has it all)"
