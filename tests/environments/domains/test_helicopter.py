import numpy as np
import pytest
from scipy import stats

from blindtrial_envs.domains import helicopter
from blindtrial_envs.engine.lanes import Lanes
from blindtrial_envs.engine.records import pack_thetas
from blindtrial_envs.engine.rules import Rules
from blindtrial_eval.spec.draws import Draw, local_secret
from blindtrial_eval.spec.reading import read_competition
from tests.support.lanes import open_lanes, play, states
from tests.support.shared import ROOT, golden

TRACES = [
    "01_calm_baseline",
    "02_wind_open_loop",
    "03_wind_noise",
    "04_sinusoid",
    "05_sinusoid_noise",
    "06_crash_tilt",
    "07_crash_speed",
    "08_sink_past_20m",
]


def baseline(observations):
    """The competition's weak controller."""
    o = observations.astype(float).T
    aileron = -0.0196 * o[4] - 0.0367 * o[1] - 0.7475 * o[9] + 0.02
    elevator = -0.0185 * o[3] - 0.0322 * o[0] + 0.7904 * o[10]
    rudder = -0.1969 * o[11]
    collective = 0.0513 * o[5] + 0.1348 * o[2] + 0.23
    return np.column_stack([aileron, elevator, rudder, collective])


def theta_of(wind):
    if wind["model"] == "constant":
        return dict(zip(("wind_north", "wind_east"), wind["mps"], strict=True))
    theta = {}
    for name, (s, f, phase, c) in (("wind_north", wind["ns"]), ("wind_east", wind["ew"])):
        theta |= {name: 5 * c, f"{name}_peak": 5 * s}
        theta |= {f"{name}_frequency": 10 * f, f"{name}_phase": phase}
    return theta


def fly(thetas, policy=baseline):
    keys = [lane.to_bytes(16, "little") for lane in range(len(thetas))]
    rules = Rules(budget=1, max_episode_steps=6000)
    lanes = Lanes(helicopter.DOMAIN, rules, keys, [[theta] for theta in thetas])
    return play(lanes, policy), lanes.trial_scores[:, 0]


@pytest.mark.parametrize("name", TRACES)
def test_the_kernels_follow_each_recorded_trace(name, monkeypatch):
    """Run as Python, which lets the recorded noise and float64 actions in."""
    trace = golden(f"heli_{name}")
    noise = iter([z for step in trace["steps"] for z in step["z"]])
    monkeypatch.setattr(helicopter, "normal", lambda stream: next(noise))
    theta = pack_thetas(helicopter.DOMAIN, [[theta_of(trace["wind"])]]).view(np.recarray)[0, 0]
    state, observation = np.recarray(1, helicopter.DOMAIN.state)[0], np.empty(12)
    helicopter.reset(state, theta, None)
    helicopter.observe(state, theta, observation)
    assert observation.tolist() == trace["initial_observation"]
    for step in trace["steps"]:
        reward, crashed = helicopter.step(state, theta, np.clip(step["action"], -1, 1), None)
        helicopter.observe(state, theta, observation)
        expected = [*step["observation"], step["reward"]]
        assert [*observation, reward] == pytest.approx(expected, rel=1e-9, abs=1e-9)
        assert crashed == step["terminal"]


def test_the_baseline_earns_the_recorded_returns_without_turbulence():
    recorded = golden("heli_baseline_returns")
    training = recorded["training_2008"] + recorded["training_2009"]
    thetas = [{}, *(theta_of(case["wind"]) for case in training)]
    _, returns = fly([theta | {"turbulence": 0} for theta in thetas])
    calm = recorded["zero_wind_noise_off"]["mean"]
    assert returns == pytest.approx([calm, *(x["noise_off_return"] for x in training)], rel=1e-5)


def test_turbulence_costs_the_baseline_what_it_did_in_the_competition():
    recorded = golden("heli_baseline_returns")["zero_wind_noisy"]["returns"]
    played, returns = fly([{}] * 100)
    assert not played.terminated.any()
    assert stats.ttest_ind(returns, recorded, equal_var=False).pvalue > 0.001
    assert stats.levene(returns, recorded).pvalue > 0.001


def test_the_last_step_pays_nothing_and_is_a_truncation():
    played, _ = fly([{}])
    assert not played.observations[0].any()
    assert len(played.rewards) == 6001 and played.rewards[-1] == 0 > played.rewards[-2]
    assert played.truncated[-1] and not played.terminated.any()


def test_a_crash_costs_the_worst_step_for_the_rest_of_the_episode():
    played, _ = fly([{}], [1, 0, 0, 0.23])
    steps = len(played.rewards) - 1
    assert steps < 10 and played.terminated[-1]
    assert played.rewards[-1, 0] == pytest.approx(-1748.780055 * (6000 - steps), rel=1e-9)


@pytest.mark.parametrize(("axis", "limit"), [(0, False), (1, False), (2, False), (2, True)])
def test_only_altitude_is_unlimited_and_only_by_default(axis, limit):
    lanes = open_lanes("helicopter", theta={"altitude_limit": limit})
    first = lanes.start()
    states(lanes)["position"][0, axis] = 20.5
    assert play(lanes, [0, 0, 0, 0.23], first, limit=1).terminated[-1, 0] == (axis < 2 or limit)


def test_a_random_start_is_at_rest_near_the_origin():
    seen = open_lanes("helicopter", 300, theta={"start": "random"}).start().observations
    assert stats.kstest(seen[:, 3:6].ravel(), "uniform", (-1, 2)).pvalue > 0.001
    assert not np.delete(seen, [3, 4, 5], axis=1).any()


def organizers_mixture(count):
    """Drawn as the competition's script drew it: redraw from one component until in [−1, 1]."""
    generator, values = np.random.default_rng(0), []
    for mean, sd in generator.choice(
        [(0, 0.3), (-0.7, 0.1), (0.8, 0.2)], count, p=[0.5, 0.25, 0.25]
    ):
        while abs(value := generator.normal(mean, sd)) > 1:
            pass
        values.append(value)
    return np.array(values)


def example_winds(year):
    made = read_competition(ROOT / "examples" / f"helicopter-{year}.toml")
    thetas = Draw(made, local_secret(0), "local").thetas(made.tasks[0], range(3000))
    return lambda name: np.array([theta[name] for [theta] in thetas])


def test_the_2008_example_has_that_years_winds():
    winds = example_winds(2008)
    assert stats.ks_2samp(winds("wind_north") / 5, organizers_mixture(5000)).pvalue > 0.001
    assert stats.kstest(winds("wind_east") / 5, "uniform", (-1, 2)).pvalue > 0.001
    assert not winds("wind_north_frequency").any()


def test_the_2009_example_has_that_years_winds():
    winds, folded = example_winds(2009), np.abs(organizers_mixture(5000))
    for part, unit in (("", 5), ("_peak", 5), ("_frequency", 10), ("_phase", 1)):
        assert stats.ks_2samp(winds(f"wind_north{part}") / unit, folded).pvalue > 0.001
        assert stats.kstest(winds(f"wind_east{part}") / unit, "uniform").pvalue > 0.001
