"""The two files of a search: the winner's parameters, and a journal from which to resume.

The journal has a JSON line for each finished job. A line is used only if its competition, agent,
lanes and parameters are all the job's, so results are never mixed and never need throwing away.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from blindtrial._local.held_out import TunedRows, journal_of, write_record
from blindtrial._local.tuning.jobs import Report
from blindtrial._local.tuning.split import LaneSet, tuning_secret
from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.fingerprint import digest_of
from blindtrial_eval.batch.setting import Setting

log = logging.getLogger("blindtrial")

_HEADER = "# Chosen by blindtrial tune. Pass it to evaluate or run as --params.\n"
_CHANGES = {
    "competition": "the competition has changed",
    "agent": "the agent's code has changed",
    "lanes": "the lanes or the seed have changed",
}


class Journal:
    def __init__(self, out: Path, setting: Setting) -> None:
        self.out = out
        self.path = journal_of(out)
        self._setting = setting
        self._shared = {
            "competition": digest_of(json.loads(setting.competition)["tasks"]),
            "agent": digest_of([setting.code.digest, version("blindtrial")]),
        }
        ours = self.path.exists() or (out.is_file() and _starts_with_header(out))
        if out.exists() and not ours:
            raise InputError(f"{out} exists, and tune did not write it. Name another file (--out).")
        self._reports: dict[str, Report] = {}

    def open(self, candidates: Iterable[Mapping[str, Any]], lanes: LaneSet) -> None:
        """Read what is there. Whatever cannot be written is refused now, not after the search."""
        for params in candidates:
            self._spell(params)
        try:
            with self.path.open("a+", encoding="utf-8", errors="replace") as file:
                file.seek(0)
                text = file.read()
                if text and not text.endswith("\n"):
                    file.write("\n")  # the last line was cut short
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error
        keys = []
        for line in text.splitlines():
            try:
                saved = json.loads(line)
                key = {part: saved[part] for part in (*_CHANGES, "params")}
                self._reports[digest_of(key)] = Report(saved["scores"], saved["error"])
                keys.append(key)
            except (ValueError, KeyError, TypeError):
                continue
        now = self._key({}, lanes)
        changes = [
            [why for part, why in _CHANGES.items() if key[part] != now[part]] for key in keys
        ]
        if changes and all(changes):
            nearest = min(reversed(changes), key=len)
            why = " and ".join(nearest)
            log.warning("Starting afresh: since %s was written, %s.", self.path, why)

    def find(self, params: Mapping[str, Any], lanes: LaneSet) -> Report | None:
        return self._reports.get(digest_of(self._key(params, lanes)))

    def add(self, params: Mapping[str, Any], lanes: LaneSet, report: Report) -> None:
        """A candidate that failed outright is tried again: the machine may be to blame."""
        if report.scores is not None:
            line = self._key(params, lanes) | {"scores": report.scores, "error": report.error}
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")

    def write_winner(self, params: Mapping[str, Any], tuned: TunedRows) -> None:
        self.out.write_text(self._spell(params), encoding="utf-8")
        write_record(self.out, tuned)

    def _key(self, params: Mapping[str, Any], lanes: LaneSet) -> dict[str, Any]:
        secret = tuning_secret(self._setting.seed).hex()
        return self._shared | {"lanes": digest_of([lanes, secret]), "params": params}

    def _spell(self, params: Mapping[str, Any]) -> str:
        try:
            as_json = json.dumps(params, indent=2) + "\n"
            return (
                as_json if self.out.suffix.lower() == ".json" else _HEADER + tomli_w.dumps(params)
            )
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.out} cannot hold {params!r:.200}: {error}. It takes numbers, text, "
                "booleans and lists; a .json file also takes None."
            ) from None


def _starts_with_header(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(_HEADER)) == _HEADER
