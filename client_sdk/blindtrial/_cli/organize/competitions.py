"""A competition's life: `blindtrial create`, `amend`, `close` and `reveal`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from blindtrial._cli.server import Slug, Token, Url, connect, show_time
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json, warn

# A typical round trip between two cities.
_DISTANT_SECONDS = 0.03

Reason = Annotated[str | None, typer.Option(help="Kept in the audit log.")]
Time = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none removes it.")
]


def moment_or_none(typed: str) -> str | None:
    return None if typed.strip().lower() == "none" else typed


def create(
    file: Annotated[Path, typer.Argument(help="A competition file.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Create a competition on a server."""
    from blindtrial._client.competition_body import competition_body
    from blindtrial_eval.protocol.duration import describe_duration
    from blindtrial_eval.protocol.task import task_from_json
    from blindtrial_eval.stats.power import small_stage_warning

    with connect(url, token) as api:
        competition = api.post("/competitions", competition_body(file))
    if warning := small_stage_warning(
        competition["stages"]["test"]["lanes"] * len(competition["tasks"])
    ):
        warn(warning)
    if competition["closed"]:
        warn("its close is in the past, so it admits no runs. `blindtrial amend` can move it.")
    if as_json:
        return print_json(competition)
    tasks = map(task_from_json, competition["tasks"])
    print(f"Created {competition['slug']} ({competition['methodology']}) on {api.url}.")
    print(f"A remote run takes {describe_duration(tasks, _DISTANT_SECONDS)}.")
    print(f"Commitment: {competition['commitment']}")
    print(f"Next: blindtrial teams add {competition['slug']} NAME")


def amend(
    slug: Slug,
    file: Annotated[Path | None, typer.Argument(help="The whole competition file, edited.")] = None,
    title: Annotated[str | None, typer.Option()] = None,
    description: Annotated[str | None, typer.Option()] = None,
    stage: Annotated[str, typer.Option(help="The stage that --opens and --closes set.")] = "test",
    opens: Time = None,
    closes: Time = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Change a competition: to an edited file, or only its title, description or times."""
    from blindtrial._client.api import route
    from blindtrial._client.competition_body import competition_body

    words = {"title": title, "description": description}
    changes: dict[str, Any] = {key: text for key, text in words.items() if text is not None}
    times = {"opens": opens, "closes": closes}
    if given := {key: moment_or_none(typed) for key, typed in times.items() if typed is not None}:
        changes[stage.lower()] = given
    if bool(file) == bool(changes):
        raise InputError("Give either the edited file, or options such as --title or --closes.")
    method, body = ("PUT", competition_body(file)) if file else ("PATCH", changes)
    with connect(url, token) as api:
        path = route("competitions", slug)
        before = api.get(path)["commitment"]
        competition = api.request(method, path, repeatable=True, json=body).json()
    if as_json:
        return print_json(competition)
    print(f"Changed {', '.join(competition['changed']) or 'nothing'}.")
    for name, view in competition["stages"].items():
        known = [f"{key} {show_time(view[key])}" for key in times if view[key]]
        print(f"  {name}: {'; '.join(['open' if view['open'] else 'not open', *known])}")
    if competition["commitment"] != before:
        print(
            f"Open runs have ended. Tell the teams the new commitment: {competition['commitment']}"
        )


def close(slug: Slug, url: Url = None, token: Token = None, as_json: Json = False) -> None:
    """Admit no more runs, and unseal the test board."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        competition = api.post(route("competitions", slug, "close"), repeatable=True)
    if as_json:
        print_json(competition)
    elif waits := " and ".join(competition["waiting_for"]):
        print(f"Closed {slug}. The test board waits for {waits}.")
        print(f"To follow them: blindtrial runs {slug} --stage test, blindtrial faults {slug}")
    else:
        print(f"Closed {slug}. See the result: blindtrial board {slug} --stage test")


def reveal(
    slug: Slug,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Publish the secret and the hidden distribution, so that anyone can check the result."""
    from blindtrial._client.api import route

    if not yes and sys.stdin.isatty():
        question = f"After this no scored run of {slug} can ever start, or be refunded. Reveal?"
        typer.confirm(question, abort=True, err=True)
    with connect(url, token) as api:
        revelation = api.post(route("competitions", slug, "reveal"), repeatable=True)
    if as_json:
        return print_json(revelation)
    print(f"Revealed {slug}. Its secret: {revelation['secret']}")
    print(f"Next: blindtrial export {slug} --bundle --out {slug}.zip")
