"""A competition's life: `blindtrial create`, `amend`, `close`, `export` and `reveal`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import blindtrial
from blindtrial._cli.options import BoardStage, CompetitionFile, Slug, time_or_none
from blindtrial._cli.server import Server
from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.terminal.commands import show_time, warn

# A typical round trip between two cities.
_DISTANT_SECONDS = 0.03

Time = Annotated[
    str | None, Option(metavar="TIME", help="Such as 2027-03-08T12:00Z; none removes it.")
]


def create(server: Server, file: CompetitionFile) -> None:
    """Create a competition on a server."""
    from blindtrial_eval.protocol.duration import describe_duration
    from blindtrial_eval.protocol.task import task_from_json
    from blindtrial_eval.reports.summaries import small_stage_warning

    competition = server.client.create(file)
    lanes = competition["stages"]["test"]["lanes"] * len(competition["tasks"])
    if warning := small_stage_warning(lanes):
        warn(warning)
    if competition["closed"]:
        warn("its close is in the past, so it admits no runs. `blindtrial amend` can move it.")
    server.exit_if_json(competition)
    tasks = map(task_from_json, competition["tasks"])
    print(f"Created {competition['slug']} ({competition['methodology']}) on {server.client.url}.")
    print(f"A remote run takes {describe_duration(tasks, _DISTANT_SECONDS)}.")
    print(f"Commitment: {competition['commitment']}")
    print(f"Next: blindtrial teams add {competition['slug']} NAME")


def amend(
    server: Server,
    slug: Slug,
    file: Annotated[Path | None, Argument(help="The whole competition file, edited.")] = None,
    title: Annotated[str | None, Option()] = None,
    description: Annotated[str | None, Option()] = None,
    stage: Annotated[str, Option(help="The stage that --opens and --closes set.")] = "test",
    opens: Time = None,
    closes: Time = None,
) -> None:
    """Change a competition: to an edited file, or only its title, description or times."""
    words = {"title": title, "description": description}
    changes: dict[str, Any] = {key: text for key, text in words.items() if text is not None}
    times = {"opens": opens, "closes": closes}
    if given := {key: time_or_none(typed) for key, typed in times.items() if typed is not None}:
        changes[stage.lower()] = given
    if bool(file) == bool(changes):
        raise InputError("Give either the edited file, or options such as --title or --closes.")
    client = server.client
    before = client.competition(slug)["commitment"]
    competition = client.amend_from_file(slug, file) if file else client.amend(slug, changes)
    server.exit_if_json(competition)
    print(f"Changed {', '.join(competition['changed']) or 'nothing'}.")
    for name, view in competition["stages"].items():
        known = [f"{key} {show_time(view[key])}" for key in times if view[key]]
        print(f"  {name}: {'; '.join([view['state']['words'], *known])}")
    if competition["commitment"] != before:
        print(
            f"Open runs have ended. Tell the teams the new commitment: {competition['commitment']}"
        )


def close(server: Server, slug: Slug) -> None:
    """Admit no more runs, and unseal the test board."""
    competition = server.client.close_competition(slug)
    server.exit_if_json(competition)
    if waits := " and ".join(competition["waiting_for"]):
        print(f"Closed {slug}. The test board waits for {waits}.")
        for hold in server.client.competition(slug)["holds"]:
            until = f", until {show_time(hold['until'])}" if hold["until"] else ""
            print(printable(f"  {hold['team']}: {hold['what']}{until}"))
        print(f"To follow them: blindtrial runs {slug} --stage test, blindtrial faults {slug}")
    else:
        print(f"Closed {slug}. See the result: blindtrial board {slug} --stage test")


def export(
    server: Server,
    slug: Slug,
    out: Annotated[Path, Option(metavar="PATH", help="A folder; or a .zip, for the bundle alone.")],
    stage: BoardStage = None,
    bundle: Annotated[
        bool, Option("--bundle", help="Add what `verify` checks. Needs `reveal` first.")
    ] = False,
    site: Annotated[
        bool, Option("--site", help="Write the final board as static pages, not as tables.")
    ] = False,
    form: Annotated[
        str | None, Option(help="Write only the gradebook: plain, or for canvas or moodle.")
    ] = None,
    series: Annotated[
        bool, Option("--series", help="Write only the gradebook, of the whole series.")
    ] = False,
) -> None:
    """Write a board's standings, its scores lane by lane, and a gradebook."""
    stage = stage and stage.lower()
    if site and (bundle or form or series or (stage or "test") != "test"):
        raise InputError(
            "A site is exported by itself; leave out --bundle and --stage, --form and --series."
        )
    if site:
        exported = server.client.export_site(slug, out)
    else:
        # Patient enough for the server to write a large bundle.
        with blindtrial.Client(server.url, server.token) if bundle else server.client as client:
            exported = client.export(
                slug, out, stage=stage, bundle=bundle, form=form and form.lower(), series=series
            )
    if not stage and exported["stage"] == "validation":
        warn("The test board is still sealed, so these are validation scores.")
    files = exported["files"]
    server.exit_if_json(exported)
    if site:
        print(f"Wrote the final board of {slug} as static pages. Open {files['site']}")
    elif form or series:
        print(f"Wrote {files['gradebook']}. A grade that is pending is blank in it.")
    else:
        print(f"Wrote the {exported['stage']} stage of {slug}:", *files.values(), sep="\n  ")


def reveal(
    server: Server,
    slug: Slug,
    yes: Annotated[bool, Option("--yes", help="Do not ask at a terminal.")] = False,
) -> None:
    """Publish the secret and the hidden distribution, so that anyone can check the result."""
    if not yes and sys.stdin.isatty():
        question = f"After this no scored run of {slug} can ever start, or be refunded. Reveal?"
        typer.confirm(question, abort=True, err=True)
    revelation = server.client.reveal(slug)
    server.exit_if_json(revelation)
    print(f"Revealed {slug}. Its secret: {revelation['secret']}")
    print(f"Next: blindtrial export {slug} --bundle --out {slug}.zip")
