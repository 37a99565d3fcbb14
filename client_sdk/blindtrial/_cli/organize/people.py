"""`blindtrial people`."""

from typing import Annotated

from typer import Argument, Option

from blindtrial._cli.options import Slug
from blindtrial._cli.printing import print_rows
from blindtrial._cli.server import Server
from blindtrial_eval.terminal.commands import new_app, warn

app = new_app("Manage the people on a roster.")

Person = Annotated[str, Argument(metavar="ID", help="Their id on the roster.")]
Also = Annotated[
    list[str] | None,
    Option(metavar="SLUG", help="A closed assignment in which the change should count too."),
]


def warn_of_shared(team: str | None) -> None:
    if team:
        warn(f"Someone who left {team} still knows its token, until `blindtrial teams reset`.")


@app.command("list")
def list_people(server: Server, slug: Slug) -> None:
    """List the people, with their names, e-mail addresses and teams."""
    people = server.client.people(slug)
    server.exit_if_json(people)
    rows = (
        (own["student_id"], own["name"] or "", own["email"] or "", own["team"] or "")
        for own in people
    )
    print_rows(["Id", "Name", "E-mail", "Team"], rows, empty="Nobody yet.")


@app.command()
def move(server: Server, slug: Slug, student_id: Person, team: str, also: Also = None) -> None:
    """Put someone in another team. Their access to the old one ends at once."""
    person = server.client.move_person(slug, student_id, team, also=also or ())
    warn_of_shared(person["shared_token"])
    server.exit_if_json(person)
    print(f"{person['student_id']} is now in {person['team']}.")
    print_rows(["Competition", "Counts with"], person["teams"].items(), empty="None is open.")
    if person["token"]:
        print(f"Their token, which cannot be shown again:\n{person['token']}")


@app.command()
def reset(server: Server, slug: Slug, student_id: Person) -> None:
    """Give one person a new token. The old one stops working at once."""
    person = server.client.reset_person_token(slug, student_id)
    server.exit_if_json(person)
    print(f"The new token of {person['student_id']}, which cannot be shown again:")
    print(person["token"])


@app.command()
def remove(server: Server, slug: Slug, student_id: Person) -> None:
    """Take someone out of their team. Their token stops working at once."""
    person = server.client.remove_person(slug, student_id)
    warn_of_shared(person["shared_token"])
    server.exit_if_json(person)
    print(f"Removed {person['student_id']}. `blindtrial people move` brings them back.")


@app.command()
def erase(server: Server, slug: Slug, student_id: Person) -> None:
    """Forget someone for good, in the gradebook and the audit log too."""
    server.client.erase_person(slug, student_id)
    server.exit_if_json({"erased": student_id})
    print("Erased. Backups, and files that you exported, still hold their details.")
