import numpy as np
import pytest
from scipy import stats

from blindtrial_envs.errors import SpecError
from blindtrial_envs.thetas.distributions import Dice
from blindtrial_envs.thetas.notation import Reader
from tests.support.lanes import draw_thetas

LEVEL = 0.001


def sample(written, count=5000):
    distribution = Reader("x", meta=False).distribution(written)
    values = [distribution.draw(Dice(b"key", trial), "x") for trial in range(count)]
    if not isinstance(values[0], str):
        assert distribution.support.low <= min(values) <= max(values) <= distribution.support.high
    return values


def truncated(mean, deviation, low, high):
    return stats.truncnorm((low - mean) / deviation, (high - mean) / deviation, mean, deviation)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"uniform": [-2, 5]}, stats.uniform(-2, 7)),
        ({"log_uniform": [0.01, 50]}, stats.loguniform(0.01, 50)),
        ({"normal": [3, 0.5]}, stats.norm(3, 0.5)),
        ({"normal": [0.8, 0.2], "truncate": [-1, 1]}, truncated(0.8, 0.2, -1, 1)),
        ({"normal": [0, 1], "truncate": [9, 10]}, truncated(0, 1, 9, 10)),
        ({"normal": [0, 1], "truncate": [-10, -9]}, truncated(0, 1, -10, -9)),
    ],
)
def test_a_continuous_distribution_is_scipys(written, expected):
    assert stats.kstest(sample(written), expected.cdf).pvalue > LEVEL


def test_a_mixture_weighs_its_parts():
    parts = [{"uniform": [0, 1]}, {"normal": [3, 1]}]
    drawn = sample({"mixture": parts, "weights": [1, 3]})
    mixed = lambda x: stats.uniform.cdf(x) / 4 + stats.norm.cdf(x, 3) * 3 / 4  # noqa: E731
    assert stats.kstest(drawn, mixed).pvalue > LEVEL


def test_bernoulli_has_its_chance():
    assert stats.binomtest(sum(sample({"bernoulli": 0.2})), 5000, 0.2).pvalue > LEVEL
    assert not any(sample({"bernoulli": 0})) and all(sample({"bernoulli": 1}))


@pytest.mark.parametrize("weights", [None, [5, 1, 4]])
def test_choice_weighs_its_options(weights):
    drawn = sample({"choice": ["a", "b", "c"]} | ({"weights": weights} if weights else {}))
    shares = np.array(weights or [1, 1, 1])
    counts = [drawn.count(option) for option in "abc"]
    assert stats.chisquare(counts, 5000 * shares / shares.sum()).pvalue > LEVEL


def test_integer_draws_evenly_with_both_ends():
    drawn = sample({"integer": [-1, 3]})
    assert {type(x) for x in drawn} == {int} and set(drawn) == {-1, 0, 1, 2, 3}
    assert stats.chisquare(np.bincount(np.add(drawn, 1))).pvalue > LEVEL


def test_integer_serves_a_compiled_domain_and_takes_drawn_bounds_under_meta():
    theta = {"mass_1": {"integer": [1, {"integer": [1, 2]}]}}
    lanes = draw_thetas(30, "acrobot", trials_per_lane=40, theta=theta)
    assert {frozenset(x["mass_1"] for x in trials) for trials in lanes} == {
        frozenset([1.0]),
        frozenset([1.0, 2.0]),
    }


@pytest.mark.parametrize("bounds", [[0.5, 2], [1, {"uniform": [2, 3]}], [0, 1e16]])
def test_integer_needs_whole_bounds(bounds):
    with pytest.raises(SpecError, match="must be whole numbers"):
        Reader("x", meta=True).distribution({"integer": bounds})


def test_an_option_of_no_weight_is_never_drawn():
    assert set(sample({"choice": [1, 2, 3], "weights": [0, 1, 0]})) == {2}


@pytest.mark.parametrize(
    "written", [{"uniform": [3, 3]}, {"log_uniform": [3, 3]}, {"normal": [3, 0]}]
)
def test_a_distribution_of_no_width_is_a_constant(written):
    assert set(sample(written, 50)) == {3}


@pytest.mark.parametrize("roll", [0.5 / 2**52, 1 - 0.5 / 2**52])
def test_the_most_extreme_roll_keeps_a_normal_within_its_support(roll, monkeypatch):
    monkeypatch.setattr(Dice, "roll", lambda self, place: roll)
    assert abs(sample({"normal": [0, 1]}, 1)[0]) > 8


def column(thetas, name):
    return np.array([[theta[name] for theta in trials] for trials in thetas])


def test_dimensions_and_parameters_are_drawn_independently():
    unit = {"uniform": [0, 1]}
    thetas = draw_thetas(1000, theta={"observation_shift": unit, "action_noise": unit})
    shifts, noise = column(thetas, "observation_shift")[:, 0], column(thetas, "action_noise")[:, 0]
    assert stats.pearsonr(*shifts.T).pvalue > LEVEL
    assert stats.pearsonr(shifts[:, 0], noise).pvalue > LEVEL


def test_a_list_gives_each_dimension_its_own():
    thetas = draw_thetas(50, theta={"observation_shift": [7, {"uniform": [1, 2]}]})
    first, second = column(thetas, "observation_shift")[:, 0].T
    assert set(first) == {7} and len(set(second)) == 50 and 1 < min(second) < max(second) < 2


def test_adding_a_parameter_leaves_the_others_draws_alone():
    force = {"force": {"uniform": [0, 1]}}
    alone = draw_thetas(5, theta=force)
    among = draw_thetas(5, theta={"gravity": {"uniform": [0, 1]}, **force})
    assert column(alone, "force").tolist() == column(among, "force").tolist()


def test_under_meta_a_lanes_thetas_share_their_g_and_lanes_do_not():
    nested = {"normal": [{"uniform": [-20, 20]}, 0.01]}
    thetas = draw_thetas(300, "helicopter", trials_per_lane=20, theta={"wind_east": nested})
    winds = column(thetas, "wind_east")
    centres = winds.mean(axis=1)
    assert stats.kstest(centres, stats.uniform(-20, 40).cdf).pvalue > LEVEL
    within = (winds - centres[:, None]).ravel() * np.sqrt(20 / 19)
    assert stats.kstest(within, stats.norm(0, 0.01).cdf).pvalue > LEVEL


def test_under_meta_a_lane_keeps_to_one_whole_g():
    worlds = [
        {"force": {"uniform": [0.1, 0.2]}, "start": "fixed"},
        {"force": {"uniform": [0.3, 0.4]}},
    ]
    theta = {"gravity": 0.5, "choice": worlds, "weights": [3, 1]}
    thetas = draw_thetas(400, trials_per_lane=5, theta=theta)
    forces = column(thetas, "force")
    first = forces < 0.25
    assert (first == first[:, :1]).all()
    assert (first == (column(thetas, "start") == "fixed")).all()
    assert (column(thetas, "gravity") == 0.5).all()
    assert len(np.unique(forces)) == forces.size
    assert stats.binomtest(first[:, 0].sum(), 400, 0.75).pvalue > LEVEL


def test_under_meta_a_choice_of_one_distribution_is_fixed_for_the_lane():
    theta = {"force": {"choice": [{"uniform": [0, 1]}]}}
    forces = column(draw_thetas(20, trials_per_lane=3, theta=theta), "force")
    assert (forces == forces[:, :1]).all() and len(set(forces[:, 0])) == 20
