"""What the name of a row or a column, or a word in a cell, says about the scores."""

import re
from collections.abc import Sequence

from blindtrial_eval.files.sheets import plain_name

AGENT_COLUMNS = ("agent", "algorithm", "algo", "method", "model", "classifier", "entry", "team")
SCORE_COLUMNS = ("score", "return", "reward", "value", "result")
REPEAT_COLUMNS = ("trial", "seed", "run", "fold", "repeat")
TRIAL_COLUMNS = (
    *("task", "game", "env", "environment", "dataset", "problem", "instance", "theta", "lane"),
    *(*REPEAT_COLUMNS, "id"),
)
# In order of preference.
STEP_COLUMNS = "step", "timestep", "frame", "epoch", "episode", "iteration", "generation", "time"
KNOWN_COLUMNS = *AGENT_COLUMNS, *SCORE_COLUMNS, *TRIAL_COLUMNS, *STEP_COLUMNS, "r", "l", "t"
# What a competition's export says of an entry, beside its scores.
ENTRY_COLUMNS = ("play", "own_lanes")
BLANKS = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—"}
NO_SCORE = BLANKS | {"failed"}

SPREADS = {"std", "stdev", "stddev", "sd", "se", "sem", "stderr", "ci", "ci95", "deviation", "var"}
SPREADS |= {"min", "max", "low", "lower", "high", "upper", "lo", "hi", "bound", "variance"}
METRICS = {"accuracy", "acc", "loss", "error", "f1", "auc", "precision", "recall", "success"}
METRICS |= {"score", "return", "reward", "rew", "result"}
_COSTS = {*STEP_COLUMNS, "length", "len", "duration", "runtime", "timestamp", "second", "fps"}
_REMARKS = {"remark", "note", "comment", "description", "diff", "delta"}
_SUMMARIES = {"mean", "average", "avg", "median", "iqm", "geomean", "total", "sum", "overall"}
_SUMMARIES |= {"std", "stdev", "stddev", "stderr", "deviation", "min", "max"}
_SUMMARIES |= {"count", "win", "rank"}
# The other words in "Grand total", "Mean score over all games" or "Wall time".
_QUALIFIERS = {
    *("score", "return", "reward", "performance", "grand", "geometric", "standard", "dev", "sd"),
    *("human", "normalized", "normalised", "hns", "of", "over", "across", "all", "game", "task"),
    *("env", "environment", "seed", "run", "wall", "global", "num", "ep", "elapsed", "train"),
    *("training", "test", "eval", "val", "rate", "95", "s", "mean", "avg", "total"),
}


def kind(name: str) -> str:
    """
    >>> kind("Env ID"), kind("classifier_name"), kind("run_id")
    ('env', 'classifier', 'run_id')
    """
    plain = plain_name(name)
    # A tracker's run_id is different for each agent, so it pairs nothing.
    return plain if plain.startswith("run_") else re.sub(r"_(id|name|no|number|index)$", "", plain)


def says_only(name: str, vocabulary: set[str]) -> bool:
    """Whether a name is made of such words, and of those that qualify them."""
    words = _words(name.partition("(")[0], vocabulary)
    return bool(words & vocabulary) and words <= vocabulary | _QUALIFIERS


def is_summary(name: str) -> bool:
    """
    >>> is_summary("Avg. score (54 games)"), is_summary("mean-field")
    (True, False)
    """
    return says_only(name, _SUMMARIES)


def step_columns(names: Sequence[str]) -> list[str]:
    """
    >>> step_columns(["Wall time", "n-step", "time/total_timesteps", "episode_reward"])
    ['time/total_timesteps', 'Wall time']
    """
    counts = [n for n in names if says_only(n, {*STEP_COLUMNS}) and not _words(n) & METRICS]
    return [*dict.fromkeys(n for step in STEP_COLUMNS for n in counts if step in _words(n))]


def not_agents(names: Sequence[str]) -> set[str]:
    """The columns of bounds, spreads, lengths, times, summaries and remarks.

    >>> sorted(not_agents(["dqn mean", "dqn std", "R-max", "Notes", "Wall time"]))
    ['Notes', 'Wall time', 'dqn std']
    """
    marks = SPREADS | _COSTS | _REMARKS
    words = {name: _words(name) for name in names}
    stems = {frozenset[str](), *(own - _QUALIFIERS for own in words.values() if not own & marks)}
    marked = {n for n, own in words.items() if own & marks and own - marks - _QUALIFIERS in stems}
    return marked | {name for name in names if is_summary(name) and not words[name] & METRICS}


def _words(name: str, vocabulary: set[str] = _COSTS | _REMARKS | METRICS) -> frozenset[str]:
    """Known words lose their plural."""
    words = re.findall(r"[^\W_]+", name.casefold())
    known = (w[-1] == "s" and (w[:-1] in vocabulary or w[:-1] in _QUALIFIERS) for w in words)
    return frozenset(w[:-1] if plural else w for w, plural in zip(words, known, strict=True))
