"""`blindtrial receipt`, and the receipt that a test run leaves behind."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from blindtrial._cli.listing import fetch_items
from blindtrial._cli.server import Slug, Token, Url, connect
from blindtrial_envs.errors import BlindtrialError, InputError
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial._client.api import Api


def receipt(
    slug: Slug,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: SLUG-receipt-RUN.json]")
    ] = None,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Save the signed receipt for your test run, which `verify` holds against a bundle."""
    from blindtrial._client.api import route

    with connect(url, token) as api:
        if not api.get(route("competitions", slug))["team"]:
            raise InputError("A receipt is a team's; use the team's token.")
        runs = fetch_items(api, route("competitions", slug, "runs"), stage="test")
        ended = [run["id"] for run in runs if run["charged"] and run["ended_at"]]
        if not ended:
            raise InputError(f"Your team has no test run in {slug} that has ended and counts.")
        path = _save(api, ended[0], out)
    if as_json:
        return print_json({"run": ended[0], "file": str(path)})
    print(_saved(path))


def keep_receipt(api: "Api", run_id: str) -> None:
    """Take it at once: later, the organizer might no longer give it."""
    try:
        print(_saved(_save(api, run_id, None)), file=sys.stderr)
    except (BlindtrialError, OSError) as error:
        if getattr(error, "code", None) != "no_receipt":
            warn(f"The run's receipt was not saved ({error}). Try again with: blindtrial receipt")


def _save(api: "Api", run_id: str, out: Path | None) -> Path:
    from blindtrial._client.api import route

    signed = api.get(route("runs", run_id, "receipt"))
    # Named by its run, so that a later one never replaces it.
    path = out or Path(Path(f"{signed['competition']}-receipt-{run_id[:8]}.json").name)
    path.write_text(json.dumps(signed, indent=2) + "\n", encoding="utf-8")
    return path


def _saved(path: Path) -> str:
    return f"Saved the receipt as {path}. Keep it for: blindtrial verify BUNDLE --receipt FILE"
