"""Short ways to make and read rankings."""

from blindtrial_eval.reports.summaries import rank


def rank_one(scores, **options):
    """Rank name → scores on a single task."""
    return rank({name: {"task": own} for name, own in scores.items()}, **options)


def without_reading(result):
    """What `compare` gave, but for its line on how the input was read."""
    assert result["reading"].startswith("Read ")
    return {key: value for key, value in result.items() if key != "reading"}


def column(board, field):
    return {entry["name"]: entry[field] for entry in board["entries"]}


def counts(board, a, b):
    """`a`'s wins, ties and losses against `b`."""
    pair = find_pair(board, a, b)
    return (pair["wins"], pair["ties"], pair["losses"])[:: 1 if pair["a"] == a else -1]


def find_pair(board, a, b):
    (pair,) = [p for p in board["pairs"] + board["baseline_pairs"] if {p["a"], p["b"]} == {a, b}]
    return pair
