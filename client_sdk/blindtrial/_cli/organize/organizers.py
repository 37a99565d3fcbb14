"""Who organizes, and what they have done: `blindtrial organizers` and `audit`."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from blindtrial._cli.options import Limit
from blindtrial._cli.printing import print_rows, say_if_cut
from blindtrial._cli.server import Server
from blindtrial_eval.terminal.commands import new_app, show_time

app = new_app("Manage a server's organizers and assistants.")


@app.command()
def add(
    server: Server,
    name: str,
    series: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Limit them to this series. Repeat it for more."),
    ] = None,
    role: Annotated[
        str, Option(help="organizer, or assistant: may watch, extend and refund, but not read G.")
    ] = "organizer",
    login: Annotated[
        str | None, Option(metavar="ADDRESS", help="What the sign-in provider knows them by.")
    ] = None,
) -> None:
    """Add an organizer or an assistant. For the admin."""
    added = server.client.add_organizer(name, series=series or None, role=role, login=login)
    server.exit_if_json(added)
    print(f"Added {added['name']}. Their token, which cannot be shown again:\n{added['token']}")


@app.command("list")
def list_organizers(server: Server) -> None:
    """List the organizers and assistants."""
    found = server.client.organizers()
    server.exit_if_json(found)
    rows = (
        (
            own["name"],
            own["role"],
            ", ".join(own["series"] or ["all"]),
            show_time(own["created_at"]),
        )
        for own in found
    )
    print_rows(["Name", "Role", "Series", "Added"], rows, empty="No organizers.")


@app.command()
def remove(server: Server, name: str) -> None:
    """Remove an organizer, whose token stops working. For the admin."""
    removed = server.client.remove_organizer(name)
    server.exit_if_json(removed)
    print(f"Removed {removed['name']}.")


def audit(
    server: Server,
    slug: Annotated[
        str | None, Argument(metavar="[SLUG]", help="[default: the whole server]")
    ] = None,
    limit: Limit = 100,
) -> None:
    """Show what organizers have done."""
    entries = server.client.audit(slug, limit=limit)
    server.exit_if_json(entries)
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
