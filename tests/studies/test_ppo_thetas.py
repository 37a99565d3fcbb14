import re

import numpy as np
import pytest
from scipy import stats

from studies.common import Study

pytestmark = pytest.mark.pinned


@pytest.fixture
def ppo():
    from studies.ppo_thetas import __main__  # which imports torch

    return __main__


def test_a_tiny_study_trains_each_arm_once_and_resumes(ppo, tmp_path, monkeypatch):
    monkeypatch.setattr(ppo, "SEEDS", 1)
    study = Study("tiny", ["thetas"], 1, tmp_path)
    tables = list(ppo.sections(study))
    # No acrobot swings up in 20 steps.
    assert re.findall(r"\| ([\w ]+) \| −20.0 \| −20.0 \|", tables[0]) == list(ppo.ARMS)
    assert tables[1].count("| 0 to 0 | 1 | no |") == 3
    monkeypatch.delattr(ppo, "trial")
    assert list(ppo.sections(study)) == tables


def test_the_few_thetas_are_drawn_from_g_and_begin_with_the_one(ppo):
    one, few, many = (ppo.training_set(3, count)["tasks"][0]["table"] for count in (1, 4, 500))
    assert one == few[:1] != ppo.training_set(4, 1)["tasks"][0]["table"]
    scales = np.log([theta["observation_scale"] for theta in many]).ravel()
    assert stats.kstest(scales, stats.uniform(np.log(0.2), np.log(25)).cdf).pvalue > 0.01
    assert np.mean([theta["action_noise"] for theta in many]) == pytest.approx(0.1, abs=0.01)
