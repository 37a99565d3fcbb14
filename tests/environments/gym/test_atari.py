"""Resets that skip the reloading of a ROM, against ALE's own."""

import gymnasium
import numpy as np
import pytest

from blindtrial_envs.gym.atari import quicken_resets
from tests.support.shared import missing


@pytest.mark.parametrize(("game", "is_quick"), [("Breakout", True), ("Berzerk", False)])
def test_a_seeded_reset_is_the_same_whatever_was_played_before(game, is_quick):
    try:
        plain, quick = (gymnasium.make(f"ale_py:ALE/{game}-v5") for _ in range(2))
    except ModuleNotFoundError:
        missing("ale-py is not installed")
    quicken_resets(quick.unwrapped, is_fresh=True)
    actions = np.random.default_rng(0).integers(4, size=150).tolist()
    quick.reset(seed=1)
    for action in actions:
        quick.step(action)
    assert (quick.unwrapped.load_game._parts is not None) == is_quick
    np.testing.assert_equal(quick.reset(seed=2), plain.reset(seed=2))
    for action in actions:
        np.testing.assert_equal(quick.step(action), plain.step(action))
