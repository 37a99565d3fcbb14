"""The competition file: what it fills in, and how it refuses mistakes."""

import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.limits import check_playable
from blindtrial_eval.spec.reading import (
    load_competition,
    parse_competition,
    parse_toml,
    read_competition,
)
from tests.support.lanes import competition, structure
from tests.support.shared import ROOT

FILE = """\
slug = "car"
methodology = "secret"

[[tasks]]
name = "car"
domain = "mountain-car"
episodes = 100

[tasks.theta]
force = { uniform = [0.0008, 0.0012] }

[test]
lanes = 100
"""


def edited(old, new):
    assert FILE.count(old) == 1
    return parse_competition(parse_toml(FILE.replace(old, new)))


def test_every_default_and_version_is_stored():
    stored = parse_competition(parse_toml(FILE)).stored()
    [task] = stored["tasks"]
    assert (stored["format"], stored["title"], stored["ranking"]) == (1, "car", "copeland")
    assert (task["version"], task["max_episode_steps"], task["score"]) == (1, 5000, "total")
    assert (task["theta"]["gravity"], task["theta"]["start"]) == (0.0025, "random")
    assert (stored["validation"]["runs_per_day"], stored["test"]["play"]) == (5, "either")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_an_example_is_playable_and_draws_alike_once_stored(path):
    read = read_competition(path)
    check_playable(read)
    # Some databases keep JSON with its keys reordered.
    again = load_competition(json.loads(json.dumps(read.stored(), sort_keys=True)))
    assert again.stored() == read.stored()
    for a, b in zip(read.tasks, again.tasks, strict=True):
        assert Draw(read, b"k", "test").thetas(a, [0]) == Draw(again, b"k", "test").thetas(b, [0])


def test_whole_competition_files_in_the_docs_are_valid():
    page = (ROOT / "docs" / "competition-file.md").read_text(encoding="utf-8")
    check_playable(parse_competition(parse_toml(re.findall(r"```toml\n(.*?)```", page, re.S)[0])))


@pytest.mark.parametrize(
    ("old", "new", "place", "advice"),
    [
        ("episodes", "episods", "tasks[0].episods", "did you mean 'episodes'"),
        ("[test]", "[tset]", "tset", "did you mean 'test'"),
        ("lanes", "Lanes", "test.Lanes", "did you mean 'lanes'"),
        ("[[tasks]]", "[tasks]", "tasks", "head each item [[tasks]]"),
        ('slug = "car"', "", "slug", "is missing"),
        ('slug = "car"', 'slug = "my car"', "slug", "letters, digits"),
        ('slug = "car"', 'slug = "car"\nformat = 2', "format", "expected 1"),
        ('"secret"', '"hidden"', "methodology", "'open', 'secret' or 'meta'"),
        ('"secret"', '"meta"', "tasks[0].trials_per_lane", "is missing"),
        ('"secret"', '"open"\nranking = "mean"', "tasks[0].failure_score", "is missing"),
        ("mountain-car", "MountainCar", "tasks[0].domain", "did you mean 'mountain-car'"),
        ("mountain-car", "CartPole-v1", "tasks[0].domain", "gym:Id"),
        ("episodes = 100", "", "tasks[0].episodes", "either episodes or steps"),
        ("episodes = 100", "episodes = 1\nsteps = 1", "tasks[0].episodes", "either"),
        ("episodes = 100", 'episodes = "100"', "tasks[0].episodes", "integer"),
        ("episodes = 100", "episodes = 0", "tasks[0].episodes", "equal to 1"),
        ("episodes = 100", "episodes = 2.5", "tasks[0].episodes", "integer"),
        ("episodes = 100", "episodes = true", "tasks[0].episodes", "integer"),
        ("episodes = 100", "episodes = 1\nversion = 9", "tasks[0].domain", "only 1"),
        ("episodes = 100", 'episodes = 1\nscore = "final"', "tasks[0].probes", "probes = {"),
        ("episodes = 100", "episodes = 1\ntrials_per_lane = 2", "tasks[0].trials_per_lane", "meta"),
        ("force", "forse", "tasks[0].theta.forse", "did you mean 'force'"),
        ("force =", 'score = "total"\nforce =', "tasks[0].theta.score", "above [tasks.theta]"),
        ("uniform", "unifrom", "tasks[0].theta.force", "did you mean 'uniform'"),
        ("lanes = 100", "lanes = 100 100", "TOML", "line 13"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_what_would_be_right(old, new, place, advice):
    with pytest.raises(SpecError) as refusal:
        edited(old, new)
    assert advice in refusal.value.problems[place]


def test_harmless_spellings_are_accepted():
    assert edited("episodes = 100", "steps = 1e6").tasks[0].steps == 1_000_000
    assert edited('"secret"', '" Secret"').methodology == "secret"


@pytest.mark.parametrize(
    ("theta", "advice"),
    [
        ({"mass_1": -1}, "must be a number above 0"),
        ({"mass_1": {"uniform": [0, 1]}}, "can draw an invalid theta"),
        ({"mass_1": {"normal": [1, 0.2]}}, "give the normal truncate"),
        ({"mass_1": {"normal": [1, 0.2], "truncate": [-1, 2]}}, "can draw an invalid theta"),
        ({"mass_1": {"choice": [1, 2, -3]}}, "not -3"),
        ({"mass_1": {"mixture": [1, {"uniform": [-1, 1]}]}}, "not -1"),
        ({"mass_1": {"uniform": [2, 1]}}, "reversed"),
        ({"mass_1": {"uniform": [1]}}, "expected [low, high]"),
        ({"mass_1": {"uniform": ["a", "b"]}}, "expected a number"),
        ({"mass_1": {"log_uniform": [0, 1]}}, "above 0"),
        ({"mass_1": {"normal": [1, -1]}}, "cannot be negative"),
        ({"mass_1": {"normal": [1, 1], "truncated": [1, 2]}}, "did you mean 'truncate'"),
        ({"mass_1": {"choice": []}}, "1 to 1000 options"),
        ({"mass_1": {"choice": [1, 2], "weights": [1]}}, "one for each option"),
        ({"mass_1": {"choice": [1, 2], "weights": [0, 0]}}, "all 0"),
        ({"mass_1": {"uniform": [{"uniform": [1, 2]}, 3]}}, 'methodology = "meta"'),
        ({"mass_1": [1, 2]}, "{ uniform = [low, high] }"),
        ({"mass_1": float("nan")}, "finite"),
        ({"action_noise": True}, "not true"),
        ({"action_noise": 1.5}, "at most 1"),
        ({"observation_scale": [1, 2]}, "needs 4 items"),
        ({"observation_shift": 1e50}, "at most 1e+12"),
        ({"observation_warp": 2}, "at most 1"),
        ({"observation_invert": {"bernoulli": 50}}, "between 0 and 1"),
        ({"observation_invert": {"uniform": [0, 1]}}, "choice or bernoulli"),
        ({"start": "fix"}, "did you mean 'fixed'"),
        ({"choice": [{}, {}]}, 'methodology = "meta"'),
    ],
)
def test_a_g_that_could_draw_an_invalid_theta_is_refused(theta, advice):
    with pytest.raises(SpecError) as refusal:
        competition("acrobot", theta=theta)
    [(place, fault)] = refusal.value.problems.items()
    assert place.startswith(f"tasks[0].theta.{next(iter(theta))}") and advice in fault


@pytest.mark.parametrize(
    ("theta", "advice"),
    [
        ({"mass_1": {"uniform": [{"uniform": [1, 3]}, 2]}}, "reversed"),
        ({"mass_1": {"uniform": [{"uniform": [-1, 1]}, 2]}}, "can draw an invalid theta"),
        ({"gravity": {"normal": [9, {"normal": [0.1, 0.1]}]}}, "cannot be negative"),
        ({"choice": [{}, {"mass_1": -1}]}, r"choice\[1\].mass_1"),
    ],
)
def test_so_is_an_h_that_could_draw_such_a_g(theta, advice):
    with pytest.raises(SpecError, match=advice):
        competition("acrobot", trials_per_lane=2, theta=theta)


def test_a_normal_needs_no_truncation_where_it_cannot_reach_a_limit():
    check_playable(competition("helicopter", theta={"wind_north": {"normal": [0, 2]}}))


@pytest.mark.parametrize(
    ("task", "top", "cause"),
    [
        ({"episodes": 10**9}, {}, "steps in one lane"),
        ({"episodes": 20_000, "probes": {"every": 1, "episodes": 1}}, {}, "probes in one lane"),
        ({"trials_per_lane": 5000}, {}, "trials in a run"),
        ({"domain": "gym:CartPole-v1"}, {"test": {"lanes": 20_000}}, "Gymnasium environments"),
        ({"domain": "helicopter", "max_episode_steps": 6001}, {}, "at most 6000 steps"),
        ({}, {"test": {"lanes": 10**6}}, "100000"),
        ({}, {"tuning_set": True}, "only the tuning thetas"),
    ],
)
def test_what_cannot_be_played_is_refused_at_creation(task, top, cause):
    with pytest.raises(SpecError, match=cause):
        check_playable(competition(top=top, **task))


def test_names_must_differ():
    written = structure()
    written["tasks"].append(written["tasks"][0] | {"name": "TASK"})
    with pytest.raises(SpecError, match="2 are named 'task'"):
        parse_competition(written)


@pytest.mark.parametrize(
    "spelling",
    [
        "2027-03-01T12:00:00Z",
        "2027-03-01 13:00:00+01:00",
        "2027-02-28T23:30:00-12:30",
        '"2027-03-01T12:00:00z"',
        '"2027-03-01 07:00-05:00"',
        '"2027-03-01 12:00 UTC"',
    ],
)
def test_a_deadline_is_one_instant_in_any_zone(spelling):
    made = edited("lanes = 100", f"closes = {spelling}")
    assert made.test.closes == datetime(2027, 3, 1, 12, tzinfo=UTC)
    assert made.stored()["test"]["closes"] == "2027-03-01T12:00:00Z"


@pytest.mark.parametrize(
    "spelling", ["2027-03-01T12:00:00", "2027-03-01", "12:00:00", '"01/03/2027"', "1803902400"]
)
def test_a_deadline_without_a_zone_is_refused(spelling):
    with pytest.raises(SpecError, match=r"test\.closes: expected a date, a time and a zone"):
        edited("lanes = 100", f"closes = {spelling}")


def test_a_stage_must_open_before_it_closes():
    with pytest.raises(SpecError, match="must be later than opens"):
        edited("lanes = 100", "opens = 2027-03-01T12:00:00Z\ncloses = 2027-03-01T12:30:00+01:00")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "a.toml").write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    assert read_competition(path).stored() == parse_competition(parse_toml(FILE)).stored()


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "wide.toml").write_text(FILE, encoding="utf-16")
    for name, cause in [("wide.toml", "not UTF-8"), ("absent.toml", "No such file")]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_competition(tmp_path / name)


@pytest.mark.parametrize("written", [{"\x1b[2J": 1}, {"theta": {"\x1b[2J": 1}}])
def test_a_key_cannot_send_codes_to_the_terminal(written):
    with pytest.raises(SpecError) as refusal:
        competition(**written)
    assert "\x1b" not in str(refusal.value)


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"mixture": [x]}])
def test_deep_nesting_is_refused(wrap):
    deep = 1
    for _ in range(5000):
        deep = wrap(deep)
    with pytest.raises(SpecError):
        competition(theta={"observation_scale": [deep, 1]})


WORDS = "uniform log_uniform normal truncate bernoulli choice weights mixture force start"
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["fixed", "", 0.5]),
    lambda x: (
        st.lists(x, max_size=3) | st.dictionaries(st.sampled_from(WORDS.split()), x, max_size=2)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(
    st.sampled_from(["force", "start", "observation_invert", "observation_shift", "choice"]), JUNK
)
def test_any_theta_is_either_refused_or_drawn_validly(name, junk):
    for task in ({"trials_per_lane": 2, "theta": {name: junk}}, {"table": [{name: junk}]}):
        try:
            made = competition(**task)
        except SpecError:
            continue
        [read] = made.tasks
        made.public_task(read)
        for key, value in read.generalized.draw(b"key", 1)[0].items():
            for item in value if isinstance(value, list) else [value]:
                assert read.dynamics.all_parameters[key].objection(item) is None
