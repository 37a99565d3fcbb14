"""What the name of a row or a column, or a word in a cell, says about the scores."""

import re
from collections.abc import Sequence

from blindtrial_eval.files.sheets import plain_name

AGENT_COLUMNS = ("agent", "algorithm", "algo", "method", "model", "entry", "team")
SCORE_COLUMNS = ("score", "return", "reward", "value", "result")
REPEAT_COLUMNS = ("trial", "seed", "run", "fold", "repeat")
TRIAL_COLUMNS = (
    *("task", "game", "env", "environment", "dataset", "problem", "instance", "theta", "lane"),
    *(*REPEAT_COLUMNS, "id"),
)
KNOWN_COLUMNS = *AGENT_COLUMNS, *SCORE_COLUMNS, *TRIAL_COLUMNS
# What a competition's export says of an entry, beside its scores.
ENTRY_COLUMNS = ("play", "own_lanes")
BLANKS = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—"}
NO_SCORE = BLANKS | {"failed"}

_SPREADS = {"std", "stdev", "stddev", "sd", "se", "sem", "stderr", "ci", "ci95"}
_SUMMARIES = {
    *("mean", "average", "avg", "median", "iqm", "geomean", "total", "totals", "sum", "overall"),
    *("std", "stdev", "stddev", "stderr", "deviation", "min", "max", "count", "wins", "rank"),
}
# The other words in "Grand total" or "Mean score over all games".
_QUALIFIERS = {
    *("score", "scores", "return", "reward", "performance", "grand", "geometric", "standard"),
    *("dev", "sd", "human", "normalized", "normalised", "hns", "of", "over", "across", "all"),
    *("games", "tasks", "envs", "environments", "seeds", "runs"),
}
_MEASURES = {"steps", "step", "timesteps", "frames", "episode", "episodes", "time", "diff", "delta"}
_REMARKS = {"remark", "remarks", "note", "notes", "comment", "comments", "description"}


def trial_kind(name: str) -> str | None:
    """Which of `TRIAL_COLUMNS` a column is.

    >>> trial_kind("Env ID"), trial_kind("dqn")
    ('env', None)
    """
    plain = plain_name(name)
    # A tracker's run_id is different for each agent, so it pairs nothing.
    if not plain.startswith("run_"):
        plain = re.sub(r"_(id|name|no|number|index)$", "", plain)
    return plain if plain in TRIAL_COLUMNS else None


def is_summary(name: str) -> bool:
    """
    >>> is_summary("Avg. score (54 games)"), is_summary("mean-field")
    (True, False)
    """
    words = set(_words(name.partition("(")[0]))
    return bool(words & _SUMMARIES) and words <= _SUMMARIES | _QUALIFIERS


def is_unlike_an_agent(name: str) -> bool:
    return is_summary(name) or plain_name(name) in _MEASURES | _SPREADS


def not_scores(names: Sequence[str]) -> set[str]:
    """The columns of a wide table that hold remarks, or the spread of another column.

    >>> sorted(not_scores(["dqn mean", "dqn std", "ppo_se", "Notes"]))
    ['Notes', 'dqn std']
    """
    words = {name: _words(name) for name in names}
    stems = {tuple(w for w in own if w not in ("mean", "avg")) for own in words.values()}
    return {
        name
        for name, own in words.items()
        if plain_name(name) in _REMARKS
        or (own[1:] and own[-1] in _SPREADS and tuple(own[:-1]) in stems)
    }


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())
