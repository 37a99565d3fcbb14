"""`blindtrial fetch`."""

import hashlib
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from blindtrial._cli.server import Slug, Token, Url, connect
from blindtrial_envs.errors import InputError
from blindtrial_eval.terminal.commands import Json, print_json

_MARK = "# Fetched by blindtrial, which replaces this file only while it is unedited: "


def fetch(
    slug: Slug,
    out: Annotated[Path | None, Option(help="The file to write. [default: SLUG.toml]")] = None,
    force: Annotated[bool, Option("--force", help="Replace a different file.")] = False,
    url: Url = None,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Write what a competitor may know of a competition, as a file for evaluate and tune."""
    import tomli_w

    from blindtrial._client.api import route

    with connect(url, token) as api:
        file = api.get(route("competitions", slug))["file"]
    out = out or Path(Path(f"{slug}.toml").name)
    if out.is_dir():
        out /= Path(f"{slug}.toml").name
    if out.exists() and not force and not _is_as_fetched(out):
        raise InputError(
            f"{out} exists, and is not as fetch left it. Name another file with --out, "
            "or replace it with --force."
        )
    out.write_text(_marked(tomli_w.dumps(file, multiline_strings=True)), encoding="utf-8")
    if as_json:
        print_json({"path": str(out), "file": file})
    else:
        print(f"Wrote {out}, with {_contents(file)}.")


def _marked(body: str) -> str:
    return f"{_MARK}{hashlib.sha256(body.encode()).hexdigest()[:12]}\n{body}"


def _is_as_fetched(path: Path) -> bool:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return text == _marked(text.partition("\n")[2])


def _contents(file: dict[str, Any]) -> str:
    if file["methodology"] == "secret":
        thetas = len(file["tasks"][0]["table"])
        return f"a tuning set of {thetas} for each task; scored stages draw other thetas"
    drawn = "distributions of thetas" if file["methodology"] == "meta" else "thetas"
    return f"the distribution from which scored stages draw their {drawn}"
