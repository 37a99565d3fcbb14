"""`blindtrial-server backup` and `restore`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from blindtrial_eval.terminal.commands import Json, print_json
from blindtrial_server.cli.options import DatabaseUrl, Home, read_settings


def backup(
    file: Annotated[Path, typer.Argument(help="The zip to write.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Save the database, action logs, uploads and admin token. Safe while serving."""
    from blindtrial_server.store.backup.archive import back_up

    made = back_up(read_settings(home=home, database_url=database_url), file)
    if as_json:
        return print_json(made)
    print(f"Wrote {file} ({made['bytes']:,} bytes). It holds every secret: keep it private.")


def restore(
    file: Annotated[Path, typer.Argument(help="A zip that backup wrote.")],
    home: Home = None,
    database_url: DatabaseUrl = None,
    as_json: Json = False,
) -> None:
    """Unpack a backup into a new home folder and an empty database."""
    from blindtrial_server.store.backup import archive

    restored = archive.restore(read_settings(home=home, database_url=database_url), file)
    if as_json:
        return print_json(restored)
    made_at = datetime.fromisoformat(restored["made_at"])
    print(f"Restored {restored['home']} as it was at {made_at:%Y-%m-%d %H:%M %Z}.")
