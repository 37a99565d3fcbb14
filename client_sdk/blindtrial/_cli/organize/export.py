"""`blindtrial export`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from blindtrial._cli.server import Slug, Token, Url, connect
from blindtrial_envs.errors import InputError, UnreachableError
from blindtrial_eval.terminal.commands import Json, print_json, warn

if TYPE_CHECKING:
    from blindtrial._client.api import Api

_TABLES = "standings.csv", "scores.csv", "baselines.csv", "gradebook.csv"
_BUNDLE = "bundle.zip"
_STANDINGS_START = "place,name,baseline,"


def export(
    slug: Slug,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A folder; or a .zip, for the bundle alone.")
    ],
    stage: Annotated[
        str | None, typer.Option(help="validation or test. [default: test, once it is unsealed]")
    ] = None,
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
    from blindtrial._client.api import route

    if site:
        if bundle or (stage or "test").lower() != "test":
            raise InputError("A site is exported by itself; leave out --bundle and --stage.")
        return _export_site(slug, out, url, token, as_json)
    files = _places(out, bundle)
    with connect(url, token) as api:
        competition = api.get(route("competitions", slug))
        sealed = competition["sealed"]
        if competition.get("team") and len(files) > 1:
            raise InputError(
                "Only an organizer can export tables. "
                f"A team can export the bundle: --bundle --out {slug}.zip"
            )
        if stage is None and sealed and not bundle:
            warn("The test board is still sealed, so these are validation scores.")
            stage = "validation"
        stage = (stage or "test").lower()
        if bundle and stage != "test":
            raise InputError("A bundle holds the test stage; leave out --stage.")
        folder = next(iter(files.values())).parent
        folder.mkdir(parents=True, exist_ok=True)
        # Nothing is replaced until everything has arrived.
        with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
            for name in files:
                path = route("competitions", slug, "exports", name)
                _download(api, path, stage, Path(scratch, name))
            for name, place in files.items():
                Path(scratch, name).replace(place)
    written = {Path(name).stem: str(place) for name, place in files.items()}
    if as_json:
        return print_json({"competition": slug, "stage": stage, "files": written})
    print(f"Wrote the {stage} stage of {slug}:", *written.values(), sep="\n  ")


def _export_site(slug: str, out: Path, url: str | None, token: str | None, as_json: bool) -> None:
    """Without the tables: the folder is for publishing, and a gradebook names students."""
    from zipfile import ZipFile

    from blindtrial._client.api import route

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder.")
    with connect(url, token) as api, TemporaryDirectory() as scratch:
        archive = Path(scratch, "site.zip")
        _download(api, route("competitions", slug, "exports", archive.name), "test", archive)
        with ZipFile(archive) as pages:
            pages.extractall(out)
    index = str(out / "index.html")
    if as_json:
        return print_json({"competition": slug, "stage": "test", "files": {"site": index}})
    print(f"Wrote the final board of {slug} as static pages. Open {index}")


def _places(out: Path, bundle: bool) -> dict[str, Path]:
    """Where each of the server's files goes."""
    suffix = "" if out.is_dir() else out.suffix.lower()
    if suffix == ".zip":
        if not bundle:
            raise InputError("Only a bundle is a .zip: add --bundle, or name a folder.")
        return {_BUNDLE: out}
    names = [_BUNDLE, *_TABLES] if bundle else _TABLES
    if suffix == ".csv":
        if out.exists() and not _is_standings(out):
            raise InputError(f"{out} exists, and export did not write it. Name another file.")
        beside = {name: out.with_name(f"{out.stem}-{name}") for name in names}
        return beside | {"standings.csv": out}
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder.")
    return {name: out / name for name in names}


def _is_standings(path: Path) -> bool:
    """Anything else may be the roster, or the only copy of the class's tokens."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(len(_STANDINGS_START))
    return start in ("", _STANDINGS_START)


def _download(api: "Api", path: str, stage: str, place: Path) -> None:
    import httpx

    from blindtrial._client.address import http_client
    from blindtrial._client.api import REPLY_SECONDS

    address, query = f"{api.url}/api/v1{path}", {"stage": stage}
    try:
        with (
            http_client(api.url, headers=api.headers, timeout=REPLY_SECONDS) as http,
            http.stream("GET", address, params=query) as response,
        ):
            if response.is_success:
                with place.open("wb") as file:
                    file.writelines(response.iter_bytes())
                return
    except httpx.RequestError as error:
        raise UnreachableError(f"The download from {api.url} broke off: {error}") from None
    # This raises the refusal, or waits out one that passes.
    place.write_bytes(api.request("GET", path, repeatable=True, params=query).content)
