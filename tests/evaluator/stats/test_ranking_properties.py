"""What must hold for any scores, and agreement with SciPy and with plain loops."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.support.rankings import column, counts, find_pair, rank_one

seeds = st.integers(0, 2**32 - 1)


@st.composite
def fields(draw, trials=(1, 1, 2, 3)):
    """Whole-numbered scores, so with many ties, and some failures."""
    random = np.random.default_rng(draw(seeds))
    shape = draw(st.integers(2, 5)), draw(st.integers(1, 40)), draw(st.sampled_from(trials))
    scores = random.normal(random.normal(0, 2, (shape[0], 1, 1)), 1.5, shape).round()
    scores[random.random(shape) < draw(st.sampled_from([0, 0.05, 0.4]))] = np.nan
    return dict(zip("abcde", scores, strict=False))


def verdicts(board, names=None):
    """All that the sign tests and Copeland say, under the original names."""
    original = (names or {}).get
    fields = ("place", "place_interval", "copeland", "win_share", "failed")
    entries = {original(e["name"], e["name"]): [e[f] for f in fields] for e in board["entries"]}
    pairs = {}
    for a, b in permutations(column(board, "place"), 2):
        pair = find_pair(board, a, b)
        claims = [pair[field] for field in ("p", "p_holm", "significant")]
        pairs[original(a, a), original(b, b)] = counts(board, a, b), claims
    return entries, pairs


@given(fields(), seeds)
def test_shuffling_lanes_and_renaming_entries_change_nothing(scores, seed):
    random = np.random.default_rng(seed)
    order = random.permutation(len(scores["a"]))
    names = {f"team {i}": str(name) for i, name in enumerate(random.permutation(list(scores)))}
    before = rank_one(scores)
    after = rank_one({new: scores[old][order] for new, old in names.items()})
    assert verdicts(after, names) == verdicts(before)
    assert {names[new]: m for new, m in column(after, "mean").items()} == column(before, "mean")


@given(fields(), st.sampled_from(["copeland", "mean"]))
def test_negating_scores_and_flipping_the_direction_changes_nothing(scores, by):
    negated = {name: -own for name, own in scores.items()}
    before = rank_one(scores, by=by, failure_scores={"task": -50})
    after = rank_one(negated, by=by, failure_scores={"task": 50}, lower_is_better=True)
    assert verdicts(after) == verdicts(before)
    for field in "summary", "notes", "disagreement", "cycles":
        assert after[field] == before[field]


@given(fields(), seeds)
def test_any_increasing_rescaling_of_each_trial_changes_no_verdict(scores, seed):
    scale, bend, shift = np.random.default_rng(seed).uniform(0.1, 2, (3, *scores["a"].shape))
    rescaled = {name: scale**6 * np.sinh(bend * own) + shift for name, own in scores.items()}
    assert verdicts(rank_one(rescaled)) == verdicts(rank_one(scores))


@given(fields(), st.integers(2, 200))
def test_duplicating_inner_trials_changes_no_verdict(scores, copies):
    duplicated = {name: np.repeat(own, copies, axis=1) for name, own in scores.items()}
    assert verdicts(rank_one(duplicated)) == verdicts(rank_one(scores))


def lanes_won(own, rival):
    won = 0
    for mine, theirs in zip(own, rival, strict=True):
        if not np.isnan(mine).any():
            won += np.isnan(theirs).any() or sum(mine > theirs) > sum(mine < theirs)
    return int(won)


@given(fields())
def test_counts_p_values_holm_and_places_agree_with_scipy_and_plain_loops(scores):
    board = rank_one(scores)
    wins = {(a, b): lanes_won(scores[a], scores[b]) for a, b in permutations(scores, 2)}
    one_sided = {(a, b): stats.binom.sf(w - 1, w + wins[b, a], 0.5) for (a, b), w in wins.items()}
    beats = []
    for pair in sorted(one_sided, key=one_sided.get):
        if one_sided[pair] > 0.05 / (len(one_sided) - len(beats)):
            break
        beats.append(pair)
    assert len(board["pairs"]) == len(wins) / 2
    for pair in board["pairs"]:
        a, b = pair["a"], pair["b"]
        untied = wins[a, b] + wins[b, a]
        assert counts(board, a, b) == (wins[a, b], len(scores[a]) - untied, wins[b, a])
        assert pair["significant"] == ((a, b) in beats or (b, a) in beats)
        assert pair["p"] == pytest.approx(
            stats.binomtest(wins[a, b], untied).pvalue if untied else 1, rel=1e-10, abs=0
        )
    for entry in board["entries"]:
        own = entry["name"]
        margins = [wins[own, rival] - wins[rival, own] for rival in scores if rival != own]
        assert entry["copeland"] == sum((np.sign(margins) + 1) / 2)
        above, below = sum(b == own for _, b in beats), sum(a == own for a, _ in beats)
        assert entry["place_interval"] == [1 + above, len(scores) - below]


@pytest.mark.parametrize("lanes", [2, 9, 1300])
def test_intervals_agree_with_scipy(lanes):
    random = np.random.default_rng(lanes)
    scores = {name: random.normal(i / 4, 1, lanes) + 1e6 for i, name in enumerate("abcd")}
    board = rank_one(scores)
    for name, interval in column(board, "mean_interval").items():
        expected = stats.ttest_1samp(scores[name], 0).confidence_interval()
        assert interval == pytest.approx(expected, rel=0, abs=1e-6)
    for a, b in combinations(column(board, "place"), 2):
        pair, wins = find_pair(board, a, b), int((scores[a] > scores[b]).sum())
        expected = stats.ttest_rel(scores[a], scores[b]).confidence_interval()
        assert pair["difference_interval"] == pytest.approx(expected, abs=1e-6)
        exact = stats.binomtest(wins, lanes).proportion_ci()
        assert (pair["wins"], pair["win_interval"]) == (wins, pytest.approx(exact, abs=5e-5))
