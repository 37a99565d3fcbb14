"""The file of tokens that a roster import keeps: a row for each student, for a mail merge."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from blindtrial_envs.errors import InputError
from blindtrial_eval.files.sheets import Sheet, csv_text, read_sheet
from blindtrial_eval.tables.roster import TOKEN_COLUMNS

_REQUIRED, _DETAILS = TOKEN_COLUMNS[:3], TOKEN_COLUMNS[3:]


class UnsavedTokensError(InputError):
    """The file could not be written after its tokens were made. `text` is what it should hold."""

    text = ""


class TokenFile:
    """It never loses a row: a token in it may be the last copy."""

    def __init__(self, path: Path, draft: IO[str]) -> None:
        self._path, self._draft = path, draft
        sheet = Sheet(str(path), list(TOKEN_COLUMNS), [])
        if path.exists() and path.stat().st_size:
            sheet = read_sheet(path, expect=_REQUIRED)
            if None in map(sheet.find, _REQUIRED):
                raise InputError(f"{path} is not a file of tokens. Name another with --out.")
        self.header, self.rows = sheet.header, [row.cells for row in sheet.rows]
        self._id, self._token = sheet.column("student_id"), sheet.column("token")
        self._columns = {key: sheet.find(key) for key in ("student_id", "team", *_DETAILS)}

    def add(self, people: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """Give each person a row. Return those whose current token is not known here."""
        # By digest, so that a token that has since been reset is not taken for theirs.
        known = {(_token_id(row[self._token]), row[self._id]): row for row in self.rows}
        unknown = []
        for person in people:
            key = person["token_id"], person["student_id"]
            if person["token"]:
                row = [""] * len(self.header)
                self.rows.append(row)
                row[self._token] = person["token"]
            elif key in known:
                row = known[key]
            else:
                unknown.append(person)
                continue
            for name, column in self._columns.items():
                if column is not None:
                    row[column] = person[name] or row[column]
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


def _token_id(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()[:16]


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
