import numpy as np
import pytest
from scipy import stats

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.summaries import small_stage_warning
from blindtrial_eval.stats.power import (
    chance_to_separate,
    fewest_lanes,
    lanes_needed,
)
from tests.support.rankings import rank_one


def power_by_scipy(lanes, entries, win_chance):
    most_by_luck = stats.binom.isf(0.05 / (entries * (entries - 1)), lanes, 0.5)
    return stats.binom.sf(most_by_luck, lanes, win_chance)


@pytest.mark.parametrize(
    ("entries", "needed"), [(2, [820, 210, 54, 23, 12]), (200, [3106, 781, 192, 81, 43])]
)
def test_lanes_needed_for_80_percent(entries, needed):
    assert [lanes_needed(entries, q) for q in (0.55, 0.6, 0.7, 0.8, 0.9)] == needed


@pytest.mark.parametrize("entries", [2, 1000])
@pytest.mark.parametrize("win_chance", [0.65, 0.97, 1.0])
@pytest.mark.parametrize("power", [0.1, 0.5, 0.99])
def test_power_stays_above_the_target_from_the_lanes_needed_on(entries, win_chance, power):
    needed = lanes_needed(entries, win_chance, power)
    before, *after = power_by_scipy(np.arange(needed - 1, 2 * needed + 50), entries, win_chance)
    assert before < power <= min(after)
    assert chance_to_separate(needed, entries, win_chance) == pytest.approx(after[0])


def test_ties_call_for_more_lanes():
    assert lanes_needed(2, 0.7, ties=0.1) == 60
    assert chance_to_separate(60, 2, 0.7, ties=0.1) == chance_to_separate(54, 2, 0.7)


@pytest.mark.parametrize("entries", [2, 5, 30])
def test_the_warning_comes_exactly_when_a_clean_sweep_proves_nothing(entries):
    for lanes in fewest_lanes(entries) - 1, fewest_lanes(entries):
        board = rank_one({str(i): [i] * lanes for i in range(entries)})
        separated = any(pair["significant"] for pair in board["pairs"])
        assert (small_stage_warning(lanes, entries) is None) == separated
        assert separated == (lanes == fewest_lanes(entries))


def test_without_a_field_size_the_warning_names_the_field_that_is_too_large():
    assert "field of 2 or more" in small_stage_warning(5)
    assert "field of 5 or more" in small_stage_warning(8)
    assert small_stage_warning(11) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 0.7), "at least 2 entries"),
        ((2, 70), "win chance"),
        ((2, 0.7, 1), "power"),
        ((2, 0.7, 0.8, 1), "ties"),
        ((2, 0.500001), "more than 1,000,000 lanes"),
    ],
)
def test_impossible_questions_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        lanes_needed(*arguments)
