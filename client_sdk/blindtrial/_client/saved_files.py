"""Where exports and fetched competitions are written, and which files they may replace."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from blindtrial._client.api import Api
from blindtrial_envs.errors import InputError

_TABLES = "standings.csv", "scores.csv", "baselines.csv", "gradebook.csv"
_BUNDLE = "bundle.zip"
_STANDINGS_START = "place,name,baseline,"
_FETCHED = "# Fetched by blindtrial, which replaces this file only while it is unedited: "


def default_file(name: str) -> Path:
    """A file in the current folder, even if a slug has put a slash in its name."""
    return Path(Path(name).name)


def download_all(api: Api, places: Mapping[str, Path], **query: Any) -> None:
    """Save each route in its place, all in one folder. None is replaced until all have arrived."""
    folder = next(iter(places.values())).parent
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
        for path, place in places.items():
            api.download(path, Path(scratch, place.name), **query)
        for place in places.values():
            Path(scratch, place.name).replace(place)


def export_places(out: Path, bundle: bool) -> dict[str, Path]:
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
    check_folder(out)
    return {name: out / name for name in names}


def gradebook_place(out: Path, form: str, series: bool) -> Path:
    """A file that exists may be the roster, which can look just like a gradebook."""
    if out.is_dir() or out.suffix.lower() != ".csv":
        check_folder(out)
        words = ["series"] * series + ["gradebook"] + [form] * (form != "plain")
        return out / default_file(f"{'-'.join(words)}.csv")
    if out.exists():
        raise InputError(
            f"{out} exists. Name a new file, or a folder, in which export replaces it."
        )
    return out


def check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder.")


def _is_standings(path: Path) -> bool:
    """Anything else may be the roster, or the only copy of the class's tokens."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(len(_STANDINGS_START))
    return start in ("", _STANDINGS_START)


def require_unedited(out: Path) -> None:
    if out.exists():
        text = out.read_text(encoding="utf-8-sig", errors="replace")
        if text != _with_checksum(text.partition("\n")[2]):
            raise InputError(
                f"{out} exists, and is not as fetch left it. Name another file with --out, "
                "or replace it with --force."
            )


def write_fetched(out: Path, competition: Mapping[str, Any]) -> None:
    """Its first line holds a checksum, by which a later fetch knows whether it was edited."""
    import tomli_w

    body = tomli_w.dumps(competition, multiline_strings=True)
    out.write_text(_with_checksum(body), encoding="utf-8")


def _with_checksum(body: str) -> str:
    return f"{_FETCHED}{hashlib.sha256(body.encode()).hexdigest()[:12]}\n{body}"
