"""A competition's life: `blindtrial create`, `amend`, `close`, `export` and `reveal`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from blindtrial._cli.options import BoardStage, Slug, Token, Url, connect, time_or_none
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json, show_time, warn

# A typical round trip between two cities.
_DISTANT_SECONDS = 0.03

Time = Annotated[
    str | None, typer.Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none removes it.")
]


def create(
    file: Annotated[Path, typer.Argument(help="A competition file.")],
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Create a competition on a server."""
    from blindtrial_eval.protocol.duration import describe_duration
    from blindtrial_eval.protocol.task import task_from_json
    from blindtrial_eval.reports.ranking import small_stage_warning

    with connect(url, token) as client:
        competition = client.create(file)
    if warning := small_stage_warning(
        competition["stages"]["test"]["lanes"] * len(competition["tasks"])
    ):
        warn(warning)
    if competition["closed"]:
        warn("its close is in the past, so it admits no runs. `blindtrial amend` can move it.")
    if as_json:
        return print_json(competition)
    tasks = map(task_from_json, competition["tasks"])
    print(f"Created {competition['slug']} ({competition['methodology']}) on {client.url}.")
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

    words = {"title": title, "description": description}
    changes: dict[str, Any] = {key: text for key, text in words.items() if text is not None}
    times = {"opens": opens, "closes": closes}
    if given := {key: time_or_none(typed) for key, typed in times.items() if typed is not None}:
        changes[stage.lower()] = given
    if bool(file) == bool(changes):
        raise InputError("Give either the edited file, or options such as --title or --closes.")
    with connect(url, token) as client:
        before = client.competition(slug)["commitment"]
        competition = client.amend_from_file(slug, file) if file else client.amend(slug, changes)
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

    with connect(url, token) as client:
        competition = client.close_competition(slug)
    if as_json:
        print_json(competition)
    elif waits := " and ".join(competition["waiting_for"]):
        print(f"Closed {slug}. The test board waits for {waits}.")
        print(f"To follow them: blindtrial runs {slug} --stage test, blindtrial faults {slug}")
    else:
        print(f"Closed {slug}. See the result: blindtrial board {slug} --stage test")


def export(
    slug: Slug,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A folder; or a .zip, for the bundle alone.")
    ],
    stage: BoardStage = None,
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Add what `verify` checks. Needs `reveal` first.")
    ] = False,
    site: Annotated[
        bool, typer.Option("--site", help="Write the final board as static pages, not as tables.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Write a board's standings, its scores lane by lane, and a gradebook."""
    stage = stage and stage.lower()
    if site and (bundle or (stage or "test") != "test"):
        raise InputError("A site is exported by itself; leave out --bundle and --stage.")
    with connect(url, token) as client:
        if site:
            exported = client.export_site(slug, out)
        else:
            exported = client.export(slug, out, stage=stage, bundle=bundle)
    if not stage and exported["stage"] == "validation":
        warn("The test board is still sealed, so these are validation scores.")
    files = exported["files"]
    if as_json:
        print_json(exported)
    elif site:
        print(f"Wrote the final board of {slug} as static pages. Open {files['site']}")
    else:
        print(f"Wrote the {exported['stage']} stage of {slug}:", *files.values(), sep="\n  ")


def reveal(
    slug: Slug,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Publish the secret and the hidden distribution, so that anyone can check the result."""

    if not yes and sys.stdin.isatty():
        question = f"After this no scored run of {slug} can ever start, or be refunded. Reveal?"
        typer.confirm(question, abort=True, err=True)
    with connect(url, token) as client:
        revelation = client.reveal(slug)
    if as_json:
        return print_json(revelation)
    print(f"Revealed {slug}. Its secret: {revelation['secret']}")
    print(f"Next: blindtrial export {slug} --bundle --out {slug}.zip")
