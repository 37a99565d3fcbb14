"""The suite passes our domains and the example plug-in, and fails broken ones."""

import json
import runpy
import shutil
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from blindtrial import domains, testing
from blindtrial.domains import FIXED_START, Domain, Parameter, box, kernel, uniform
from blindtrial.testing import check_domain
from blindtrial_envs.errors import InputError
from blindtrial_envs.registry import domain_names, find_domain
from tests.support.commands import blindtrial
from tests.support.shared import ROOT

PLUGIN = ROOT / "examples" / "plugin"


@pytest.mark.parametrize("name", domain_names())
def test_every_domain_conforms(name):
    check_domain(name)


def test_the_public_names_are_deliberate():
    assert testing.__all__ == ["check_domain"]
    assert sorted(name for name in vars(domains) if name[0] != "_") == sorted(domains.__all__)
    expected = "FIXED_START RANDOM_START Domain Parameter box integer kernel normal uniform"
    assert " ".join(domains.__all__) == expected


def test_the_docs_page_is_current():
    script = runpy.run_path(ROOT / "scripts" / "write_domain_docs.py")
    current = script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert current, "run python scripts/write_domain_docs.py"


FLAWS = ("none", "leftover", "unseeded", "unbounded", "nan", "unobserved", "meddling", "restless")
LEFTOVER, UNSEEDED, UNBOUNDED, NAN, UNOBSERVED, MEDDLING, RESTLESS = range(1, 8)


@kernel
def reset(state, theta, stream):
    fixed = theta.start == FIXED_START and theta.flaw != RESTLESS
    state.x = 0.5 if fixed else uniform(stream, 0.0, 1.0)
    if theta.flaw != LEFTOVER:
        state.steps = 0


@kernel
def step(state, theta, action, stream):
    state.x = np.random.random() if theta.flaw == UNSEEDED else uniform(stream, 0.0, 1.0)
    state.steps += 1
    if theta.flaw == MEDDLING:
        theta.pay += 1.0
    return np.nan if theta.flaw == NAN else theta.pay, state.steps % 10 == 0


@kernel
def observe(state, theta, observation):
    observation[0] = state.x * (2 if theta.flaw == UNBOUNDED else 1)
    if theta.flaw != UNOBSERVED:
        observation[1] = 0.0


FLAWED = Domain(
    name="flawed",
    version=1,
    doc="Observation: x.\nActions: x.\nReward: x.\nStart: x.\nEnd: x.\nVersions: 1.",
    parameters=(Parameter("flaw", "none", "A flaw.", words=FLAWS), Parameter("pay", 1.0, "Pay.")),
    state=np.dtype([("x", "f8"), ("steps", "i8")]),
    observation_space=box([0, 0], [1, 1]),
    action_space=Discrete(2),
    max_episode_steps=20,
    reset=reset,
    step=step,
    observe=observe,
)


def test_the_flawed_domain_passes_without_its_flaws():
    check_domain(FLAWED)


@pytest.mark.parametrize(
    ("flaw", "finding"),
    [
        ("leftover", "reset must set the whole state"),
        ("unseeded", "draw only from the stream"),
        ("unbounded", "outside observation_space"),
        ("nan", "NaN or infinite"),
        ("unobserved", "fill in the whole observation"),
        ("meddling", "changes theta"),
        ("restless", 'even with start = "fixed"'),
    ],
)
def test_broken_dynamics_are_caught(flaw, finding):
    with pytest.raises(AssertionError, match=finding):
        check_domain(FLAWED, {"flaw": flaw})


def plain_python(state, theta, stream):
    pass


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ({"name": "My Domain"}, "lower-case"),
        ({"doc": "Observation: x."}, "paragraphs that begin Actions:, Reward:"),
        ({"state": np.dtype("f8")}, "structured"),
        ({"action_space": Discrete(2, start=1)}, "action space"),
        ({"observation_space": Box(0, 1, (2,), np.float64)}, "observation space"),
        ({"parameters": (Parameter("start", 1.0, "Doc."),)}, "'start' is already taken"),
        ({"parameters": (Parameter("mass", 0.0, "Doc.", low=1),)}, "its own default"),
        ({"parameters": (Parameter("mode", "a", "Doc."),)}, "must list `words`"),
        ({"reset": plain_python}, "does not compile"),
    ],
)
def test_broken_declarations_are_caught(change, finding):
    with pytest.raises(AssertionError, match=finding):
        check_domain(replace(FLAWED, **change))


def install(folder, package, points):
    """Lay out a distribution as pip does, so that it is found once the folder is on the path."""
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    lines = [f"{name} = {place}" for name, place in points.items()]
    (info / "entry_points.txt").write_text("\n".join(["[blindtrial.domains]", *lines]))


def test_the_example_plug_in_is_found_played_and_conforms(tmp_path, monkeypatch):
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    install(tmp_path, "docking", project["entry-points"]["blindtrial.domains"])
    install(tmp_path, "broken", {"broken": "no_such_module:DOMAIN"})
    module = shutil.copy(PLUGIN / "blindtrial_docking.py", tmp_path)
    assert len((tmp_path / module).read_text(encoding="utf-8").splitlines()) < 60
    monkeypatch.syspath_prepend(tmp_path)
    check_domain("docking", {"current": {"uniform": [-1, 1]}})

    env = {"PYTHONPATH": str(tmp_path)}
    listed = blindtrial("domains", "--json", env=env)
    assert json.loads(listed.stdout)["domains"][-1]["name"] == "docking"
    assert "broken cannot be loaded from no_such_module:DOMAIN" in listed.stderr
    played = blindtrial("evaluate", PLUGIN / "docking.toml", "random", "--lanes=2", env=env)
    assert "docking" in played.stdout


def test_a_plug_in_that_cannot_load_fails_the_suite(tmp_path, monkeypatch):
    install(tmp_path, "one", {"absent": "no_such_module:D", "odd": "math:pi", "twice": "a:D"})
    install(tmp_path, "two", {"twice": "b:D", "acrobot": "math:pi"})
    monkeypatch.syspath_prepend(tmp_path)
    for name, cause in [("absent", "cannot be loaded"), ("odd", "a Domain"), ("twice", "both")]:
        with pytest.raises(AssertionError, match=cause):
            check_domain(name)
    assert domain_names().count("acrobot") == 1


def test_a_plug_in_keeps_its_old_versions(tmp_path, monkeypatch):
    (tmp_path / "versioned_car.py").write_text(
        "from dataclasses import replace\n"
        "from blindtrial_envs.domains.mountain_car import DOMAIN\n"
        "ALL = [replace(DOMAIN, name='versioned', version=v) for v in (2, 1)]\n"
    )
    install(tmp_path, "versioned", {"versioned": "versioned_car:ALL"})
    monkeypatch.syspath_prepend(tmp_path)
    assert (find_domain("versioned").version, find_domain("versioned", 1).version) == (2, 1)
    with pytest.raises(InputError, match="no version 3 here, only 1, 2"):
        find_domain("versioned", 3)
