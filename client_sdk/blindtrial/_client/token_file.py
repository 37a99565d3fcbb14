"""The file of tokens that a roster import keeps: a row for each student, for a mail merge."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import csv_text, read_sheet

_HEADER = "student_id", "team", "token"


class UnsavedTokensError(InputError):
    """The file could not be written after its tokens were made. `text` is what it should hold."""

    text = ""


class TokenFile:
    """It only ever gains rows: a token in it may be the last copy."""

    def __init__(self, path: Path, draft: IO[str]) -> None:
        self._path, self._draft = path, draft
        self.header: list[str] = list(_HEADER)
        self.rows: list[list[str]] = []
        self._columns = [0, 1, 2]
        if path.exists() and path.stat().st_size:
            sheet = read_sheet(path, expect=_HEADER)
            if None in map(sheet.find, _HEADER):
                raise InputError(f"{path} is not a file of tokens. Name another with --out.")
            self.header, self.rows = sheet.header, [row.cells for row in sheet.rows]
            self._columns = [sheet.column(name) for name in _HEADER]

    def add(self, teams: Sequence[Mapping[str, Any]]) -> list[str]:
        """Give each student a row. Return the teams whose current token is not known here."""
        present = {tuple(row[column] for column in self._columns) for row in self.rows}
        # By digest, so that a token that has since been reset is not handed to a new student.
        known = {hashlib.sha256(token.encode()).hexdigest()[:16]: token for *_, token in present}
        unknown = []
        for team in teams:
            if not (token := team["token"] or known.get(team["token_id"])):
                unknown.append(team["name"])
                continue
            for student in team["students"]:
                if (cells := (student, team["name"], token)) not in present:
                    placed = dict(zip(self._columns, cells, strict=True))
                    self.rows.append([placed.get(i, "") for i in range(len(self.header))])
        return unknown

    def save(self) -> None:
        text = csv_text(self.header, self.rows)
        try:
            self._write(text)
        except OSError as error:
            unsaved = UnsavedTokensError(f"Cannot write {self._path}: {error}.")
            unsaved.text = text
            raise unsaved from None

    def _write(self, text: str) -> None:
        self._draft.write(text)
        self._draft.flush()
        os.fsync(self._draft.fileno())
        self._draft.close()
        Path(self._draft.name).replace(self._path)


@contextmanager
def token_file(path: Path) -> Iterator[TokenFile]:
    """Fails here if the file cannot be read or written, before any token has been made."""
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Name one, such as --out tokens.csv.")
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".tokens-", dir=path.parent)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    with scratch:
        draft = Path(scratch.name, "draft")
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            yield TokenFile(path, file)
