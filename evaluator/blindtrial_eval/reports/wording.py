"""A ranking in plain words, and its numbers as text. Needs nothing but the ranking itself."""

import math
from collections.abc import Sequence

from blindtrial_eval.stats.result import Disagreement, Standings

# In a field up to this size the summary goes through every entry, not just the leader.
_SMALL_FIELD = 4


def summary(board: Standings) -> str:
    """Who beats whom, and who is not separated."""
    entries, pairs = board["entries"], board["pairs"]
    if not entries:
        return "There are no entries."
    if len(entries) == 1:
        return f"{entries[0]['name']} is the only entry."
    leaders = [entry["name"] for entry in entries if entry["place"] == 1]
    lead = f"{listing(leaders)} {'is first' if len(leaders) == 1 else 'share first place'}"
    if board["by"] == "mean":
        lead += " by mean"
    if not board["claims"]:
        lanes = count(entries[0]["lanes"], "lane")
        return f"{lead} on {lanes}. These are counts only: no difference is called significant."
    separated = sum(bool(pair["significant"]) for pair in pairs)
    if not separated:
        return f"{lead}, but no entry is separated from any other: the order may be luck."
    small = len(entries) <= _SMALL_FIELD
    text = " ".join(_verdict(board, entry["name"]) for entry in entries[: -1 if small else 1])
    if board["by"] == "mean":
        text = f"{lead}. Head to head, {text}"
    return text if small else f"{text} In all, {separated:,} of {len(pairs):,} pairs are separated."


def _verdict(board: Standings, name: str) -> str:
    """One entry against all those listed below it."""
    rivals: dict[str, list[str]] = {"beats": [], "loses to": [], "is not separated from": []}
    for pair in board["pairs"]:
        if pair["a"] == name:
            verb = "beats" if pair["wins"] > pair["losses"] else "loses to"
            rivals[verb if pair["significant"] else "is not separated from"].append(pair["b"])
    if len(rivals["beats"]) == len(board["entries"]) - 1 > 2:
        return f"{name} beats every other entry."
    clauses = [f"{verb} {listing(names)}" for verb, names in rivals.items() if names]
    return f"{name} {', and '.join(clauses)}."


def notes(board: Standings) -> list[str]:
    said = [
        f"Majorities run in a circle among {listing(cycle)}: no order agrees with them all."
        for cycle in board["cycles"][:3]
    ]
    if len(board["cycles"]) > 3:
        said.append(f"Majorities also circle in {count(len(board['cycles']) - 3, 'more group')}.")
    everyone = [*board["entries"], *board["baselines"]]
    if failing := [own for own in everyone if own["failed"]]:
        in_mean = (
            "With no failure score declared, it leaves the mean unknown."
            if any(own["mean"] is None for own in failing)
            else "In a mean it counts as the failure score."
        )
        said.append(
            f"Lanes failed for {listing([own['name'] for own in failing])}. "
            f"A failed lane loses to every finished one. {in_mean}"
        )
    return said


def opposed(board: Standings) -> tuple[str, str] | None:
    """The highest entry that Copeland puts above a rival with a better mean, and that rival."""
    sign = -1 if board["lower_is_better"] else 1
    known = [
        (entry["name"], (entry["copeland"], entry["win_share"] or 0), sign * entry["mean"])
        for entry in board["entries"]
        if entry["mean"] is not None
    ]
    pairs = (
        (winner, averager)
        for winner, votes, mean in sorted(known, key=lambda own: own[1], reverse=True)
        for averager, other_votes, other_mean in known
        if votes > other_votes and mean < other_mean
    )
    return next(pairs, None)


def disagreement_note(found: Disagreement) -> str:
    ahead, behind = found["mean_favours"], found["copeland_favours"]
    named, total = found["drivers"], found["driver_count"]
    noun = found["driven_by"] if total > 1 else found["driven_by"][:-1]
    cause = f" It owes that lead to {noun} {listing(named, total)}." if named else ""
    return (
        f"Averaging and Copeland disagree: Copeland puts {behind} above {ahead}, but {ahead} "
        f"has the better mean.{cause}"
    )


def listing(names: Sequence[str], total: int | None = None) -> str:
    """Name a few and count the rest.

    >>> listing(["a", "b", "c"]), listing(list("abcdefgh"))
    ('a, b and c', 'a, b, c, d, e and 3 others')
    """
    total = total or len(names)
    words = list(names) if total <= 6 else [*names[:5], f"{total - 5:,} others"]
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: float | None, digits: int = 5) -> str:
    """A score to so many significant digits, never cutting those before the point.

    >>> [number(value) for value in (0, -1234567.8, 0.000123456, 12.5, None)]
    ['0', '-1,234,568', '0.00012346', '12.5', '–']
    """
    if value is None or not math.isfinite(value):
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def p_value(p: float | None) -> str:
    if p is None:
        return "–"
    return f"{p:.2g}" if p > 1e-99 else "<1e-99"


def span(interval: Sequence[int] | None) -> str:
    if interval is None:
        return "–"
    low, high = interval
    return str(low) if low == high else f"{low}–{high}"
