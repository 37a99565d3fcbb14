"""Finds scored rows of a table that teams could have fetched, under any edition.

A table is shared out by its rows' content, so an edit deals the edited rows anew. They come back
looking different, which is why equality is not enough. A scored row counts as a published one if:

- it is the same theta; or
- it agrees with it, up to rounding, in every column that varies in both tables; or
- it agrees with it in some columns, to more digits than chance explains.

A row that the earlier table held unchanged, and kept hidden, is known to be another row.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindtrial_envs.errors import SpecError
from blindtrial_envs.parameters import FOR_PROBES, Theta
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.stages import SCORED_STAGES
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_server.store.tables import CompetitionRow

# A theta with a cell for each dimension: a float, or the JSON of what cannot be rounded.
Row = dict[str, float | str]
Numbers = NDArray[np.float64]

# Digits beyond these are the noise of arithmetic, as in 0.1 + 0.2.
_DIGITS = 12
_FLOAT32_ERROR = 2.0**-23
# A row with this many fewer digits than the rows added with it was rounded by itself,
# unless it has so few that it is merely a round number.
_MISSING_DIGITS = 2
_FEWEST_DIGITS = 3
# How often two unrelated tables may be taken to share a row because some of its cells agree.
_COINCIDENCE = 1e-3
_MOST_NAMED_ROWS = 20


def require_unseen_rows(competition: CompetitionRow) -> None:
    """Refuse rules that score a row which teams could have fetched, now or before."""
    spec = competition.spec
    draws = [Draw(spec, competition.secret, stage) for stage in SCORED_STAGES]
    for i, task in enumerate(spec.tasks):
        found = published_rows(competition, draws, task)
        if rows := sorted(set(islice(found, _MOST_NAMED_ROWS))):
            fault = (
                "would score rows that were published to teams, or edited copies of them, such as "
                f"{', '.join(str(row + 1) for row in rows)} below the header. Remove the published "
                "rows, or leave them exactly as they were and add rows or score fewer lanes. "
                "Tasks need either the very same table or no row in common"
            )
            raise SpecError({f"tasks[{i}].table": fault})


def scores_published_rows(competition: CompetitionRow, draw: Draw) -> bool:
    """Whether a lane of the draw's stage plays a row that teams could have fetched."""
    return any(
        next(published_rows(competition, [draw], task), None) is not None
        for task in draw.competition.tasks
    )


def published_rows(
    competition: CompetitionRow, draws: Sequence[Draw], task: TaskSpec
) -> Iterator[int]:
    """The table's indexes of the published rows that the draws play. They may repeat."""
    played = [
        row
        for draw in draws
        if task.table and draw.competition.methodology == "secret" and draw.stage != "local"
        for row in _drawn(draw, task, draw.competition.lanes(draw.stage))
    ]
    if not played:
        return
    # Reading a large table takes seconds, and one that was never edited need not be read.
    table = cache(lambda: _table(task))
    indexes = cache(lambda: {_key(row): index for index, row in enumerate(table())})
    sources = [
        (edition.spec, old) for edition in competition.editions for old in edition.spec.tasks
    ]
    sources += [(competition.spec, old) for old in competition.spec.tasks if old.table]
    for old_spec, old in sources:
        if not (published := _published(old_spec, old, competition.secret)):
            continue
        seen = set(map(_key, published))
        yield from (indexes()[key] for key in map(_key, played) if key in seen)
        if old.table == task.table:
            continue
        old_table = _table(old) if old.table else published
        known = set(map(_key, old_table))
        if suspects := [row for row in played if _key(row) not in known]:
            edit = _Edit(old_table, published, table(), same_domain=old.domain == task.domain)
            yield from (indexes()[_key(row)] for row in edit.copies_among(suspects))


def _published(spec: Competition, task: TaskSpec, secret: bytes) -> list[Row]:
    if spec.methodology == "secret":
        # Thetas that were drawn from a formula are handed out as a table too.
        return _drawn(Draw(spec, secret, "practice"), task, spec.practice.thetas)
    return _table(task) if task.table else []


def _drawn(draw: Draw, task: TaskSpec, lanes: int) -> list[Row]:
    return [_row(_tabled(task, theta)) for (theta,) in draw.thetas(task, range(lanes))]


def _table(task: TaskSpec) -> list[Row]:
    """Read as the engine reads it, so that spelling and left-out defaults make no difference."""
    thetas = (task.generalized.draw(b"", 1, i)[0] for i in range(len(task.table or ())))
    return [_row(_tabled(task, theta)) for theta in thetas]


def _tabled(task: TaskSpec, theta: Theta) -> Theta:
    """What `[tasks.probes.theta]` draws anew for each lane is no part of a table's row."""
    if not (task.table and task.probes and task.probes.theta):
        return theta
    drawn = {FOR_PROBES + name for name in task.probes.theta}
    return {name: value for name, value in theta.items() if name not in drawn}


def _row(theta: Mapping[str, Any]) -> Row:
    row: Row = {}
    for name, value in theta.items():
        if isinstance(value, list):
            row |= _row({f"{name}[{i}]": item for i, item in enumerate(value)})
        elif isinstance(value, float):
            row[name] = float(f"{value:.{_DIGITS}g}")
        else:
            # A Gymnasium setting may be written 2 in one row and 2.5 in the next.
            row[name] = float(value) if type(value) is int else json.dumps(value)
    return row


def _key(row: Row) -> frozenset[tuple[str, float | str]]:
    return frozenset(row.items())


def _varying(table: Sequence[Row]) -> set[str]:
    names = {name for row in table for name in row}
    if len(table) == 1:
        return names
    return {name for name in names if len({row.get(name) for row in table}) > 1}


class _Edit:
    """An earlier table beside the present one, in the columns that vary in both."""

    def __init__(
        self, old: list[Row], published: list[Row], new: list[Row], *, same_domain: bool
    ) -> None:
        old_columns, new_columns = _varying(old), _varying(new)
        self._columns = sorted(old_columns & new_columns)
        self._old, self._published = old, published
        old_keys, new_keys = set(map(_key, old)), set(map(_key, new))
        self._added = [row for row in new if _key(row) not in old_keys]
        self._removed = np.array([_key(row) not in new_keys for row in published])
        # Two tables that share only a switch agree in it all the time.
        self._columns_identify = (same_domain or old_columns == new_columns) and any(
            2 * len({tuple(map(row.get, self._columns)) for row in table}) > len(table)
            for table in (old, new)
        )
        self._codes: dict[str | None, int] = {}

    def copies_among(self, suspects: list[Row]) -> Iterator[Row]:
        if not self._columns:
            return
        values, words = self._cells(self._published)
        # A published row that is gone may have come back with more digits than it had.
        slack = self._units(self._published, self._old) / 2 * self._removed[:, None]
        slack = np.maximum(slack * (1 + 1e-9), np.abs(values) * _FLOAT32_ERROR)
        spread = np.minimum(np.ptp(self._cells(self._old)[0], axis=0), np.abs(values))
        repeats = self._repeats()
        unlikely = _COINCIDENCE / (len(suspects) * len(self._published))

        reaches = self._rounding_errors(suspects)
        for row, value, word, reach in zip(suspects, *self._cells(suspects), reaches, strict=True):
            tolerance = np.maximum(slack, reach)
            agree = (words == word) & (np.abs(values - value) <= tolerance)
            chance = np.divide(2 * tolerance, spread, out=np.ones_like(spread), where=spread > 0)
            chance = np.where(agree, np.clip(chance, repeats, 1), 1).prod(axis=1)
            if (self._columns_identify and agree.all(axis=1).any()) or chance.min() < unlikely:
                yield row

    def _cells(self, rows: list[Row]) -> tuple[Numbers, NDArray[np.int64]]:
        """The rows' numbers, and codes for their other cells. Each is 0 where the other applies."""
        shape = len(rows), len(self._columns)
        values, words = np.zeros(shape), np.zeros(shape, np.int64)
        for i, row in enumerate(rows):
            for j, cell in enumerate(map(row.get, self._columns)):
                if isinstance(cell, float):
                    values[i, j] = cell
                else:
                    words[i, j] = self._codes.setdefault(cell, len(self._codes) + 1)
        return values, words

    def _repeats(self) -> Numbers:
        """For each published cell, the share of other rows that have its value, as in a grid."""
        counts = Counter((name, row.get(name)) for row in self._old for name in self._columns)
        others = [[counts[n, row.get(n)] - 1 for n in self._columns] for row in self._published]
        return np.array(others, np.float64) / len(self._old)

    def _rounding_errors(self, suspects: list[Row]) -> Numbers:
        """For each cell, how far rounding may have moved it."""
        together = self._units(suspects, self._added)
        alone = np.concatenate([self._units([row], [row]) for row in suspects])
        ratio = np.divide(alone, together, out=np.ones_like(alone), where=alone > 0)
        missing = np.log10(ratio).round().sum(axis=1)
        places = [[_places(row.get(name)) for name in self._columns] for row in suspects]
        digits = np.array([sum(a - b + 1 for a, b in filter(None, own)) for own in places])
        by_itself = (missing >= _MISSING_DIGITS) & (digits >= _FEWEST_DIGITS)
        # Nearly a whole unit, since a column may have been cut off instead of rounded.
        errors: Numbers = np.maximum(together * 0.999, alone * 0.5001 * by_itself[:, None])
        return errors

    def _units(self, rows: list[Row], among: list[Row]) -> Numbers:
        """The place of each cell's last digit, going by its column: 0.5 beside 0.25 is 0.50.

        A column may have been written to so many decimals, or to so many significant digits.
        """
        units = np.zeros((len(rows), len(self._columns)))
        for j, name in enumerate(self._columns):
            if not (places := [found for row in among if (found := _places(row.get(name)))]):
                continue
            finest = min(last for _, last in places)
            longest = max(first - last for first, last in places)
            for i, row in enumerate(rows):
                if own := _places(row.get(name)):
                    units[i, j] = 10.0 ** max(finest, own[0] - longest)
                elif row.get(name) == 0:
                    units[i, j] = 10.0 ** min(finest, 0)
        return units


def _places(cell: float | str | None) -> tuple[int, int] | None:
    """The powers of ten of a number's first and last digits. Zero has none.

    >>> _places(0.0125)
    (-2, -4)
    """
    if not isinstance(cell, float) or not cell:
        return None
    number = Decimal(repr(cell)).normalize()
    return number.adjusted(), number.adjusted() - len(number.as_tuple().digits) + 1
