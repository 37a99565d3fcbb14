"""`blindtrial organizers`."""

from blindtrial._cli.listing import fetch_items, print_rows
from blindtrial._cli.server import Token, Url, connect, show_time
from blindtrial_eval.terminal.commands import Json, new_app, print_json

app = new_app("Manage a server's organizers.")


@app.command()
def add(name: str, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Add an organizer, who can act on every competition. For the admin."""
    with connect(url, token) as api:
        added = api.post("/organizers", {"name": name})
    if as_json:
        return print_json(added)
    print(f"Added {added['name']}. Their token, which cannot be shown again:\n{added['token']}")


@app.command("list")
def list_organizers(url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """List the organizers."""
    with connect(url, token) as api:
        found = fetch_items(api, "/organizers")
    if as_json:
        return print_json(found)
    rows = ((own["name"], show_time(own["created_at"])) for own in found)
    print_rows(["Organizer", "Added"], rows, empty="No organizers.")


@app.command()
def remove(name: str, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Remove an organizer, whose token stops working. For the admin."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        removed = api.request("DELETE", route("organizers", name), repeatable=False).json()
    if as_json:
        return print_json(removed)
    print(f"Removed {removed['name']}.")
