"""A short run of studies/false_claims."""

from scipy import stats

from studies.false_claims.simulate import Setting, measure

COMPETITIONS = 300
# A true rate of 5% exceeds this in one run of a thousand.
MOST = stats.binom.ppf(0.999, COMPETITIONS, 0.05) / COMPETITIONS


def test_equal_agents_are_rarely_separated():
    assert measure(Setting(6, 60, rough=True), COMPETITIONS).false_claims <= MOST


def test_nested_trials_keep_the_rate_that_pooling_would_break():
    rates = measure(Setting(2, 20, trials=25, correlation=0.2), COMPETITIONS)
    assert rates.false_claims <= MOST < rates.pooled_false_claims


def test_place_intervals_hold_while_still_separating_most_pairs():
    rates = measure(Setting(6, 100, gap=0.4), COMPETITIONS)
    assert rates.covered >= 1 - MOST
    assert rates.separated > 0.5


def test_tie_breakers_and_constraints_keep_the_rate():
    setting = Setting(4, 40, rough=True, rank_by=True, constraint=True)
    assert measure(setting, COMPETITIONS).false_claims <= MOST
