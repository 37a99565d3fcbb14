"""The file that `tune` writes the winner's parameters to, with the journal beside it."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from blindtrial._local.held_out import TunedRows, journal_of, write_record
from blindtrial_envs.errors import InputError
from blindtrial_eval.batch.batches import Batch
from blindtrial_eval.batch.context import BatchContext
from blindtrial_eval.batch.journal import Journal
from blindtrial_eval.spec.draws import Draw

log = logging.getLogger("blindtrial")

_HEADER = "# Chosen by blindtrial tune. Pass it to evaluate or run as --params.\n"


def open_journal(out: Path, draw: Draw, context: BatchContext, batches: Sequence[Batch]) -> Journal:
    """Whatever cannot be written is refused now, not after the search."""
    path = journal_of(out)
    ours = path.exists() or (out.is_file() and _starts_with_header(out))
    if out.exists() and not ours:
        raise InputError(f"{out} exists, and tune did not write it. Name another file (--out).")
    for batch in batches:
        _as_text(out, batch.params)
    journal = Journal(draw, context, lambda key: path)
    now, lanes, changes = journal.key(batches[0]), batches[0].lanes, []
    for key, entries in journal.read(path).items():
        same_lanes = key.seeds == now.seeds and any(entry.lanes == lanes for entry in entries)
        changed = {
            "the competition has changed": key.competition != now.competition,
            "the agent's code has changed": key.agent != now.agent,
            "the lanes or the seed have changed": not same_lanes,
        }
        changes.append([why for why, differs in changed.items() if differs])
    if changes and all(changes):
        nearest = min(reversed(changes), key=len)
        log.warning("Starting afresh: since %s was written, %s.", path, " and ".join(nearest))
    return journal


def write_winner(out: Path, params: Mapping[str, Any], tuned: TunedRows) -> None:
    out.write_text(_as_text(out, params), encoding="utf-8")
    write_record(out, tuned)


def _as_text(out: Path, params: Mapping[str, Any]) -> str:
    try:
        as_json = json.dumps(params, indent=2) + "\n"
        return as_json if out.suffix.lower() == ".json" else _HEADER + tomli_w.dumps(params)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{out} cannot hold {params!r:.200}: {error}. It takes numbers, text, "
            "booleans and lists; a .json file also takes None."
        ) from None


def _starts_with_header(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(_HEADER)) == _HEADER
