"""The example's runtimes are built from the real index, through uv's usual cache."""

import shutil
import subprocess

import gymnasium
import pytest

import blindtrial
from blindtrial_eval.isolation.runtimes import build_runtime
from blindtrial_eval.spec.runtime import RuntimeSpec
from tests.support.bundles import manifest_of, revealed_bundle, verified
from tests.support.jobs import ByHand, submit, view
from tests.support.organizing import cli, cli_json
from tests.support.server import ok, serving
from tests.support.shared import ROOT

SLUG = "two-gymnasiums"
AGENT = b"def left(observation):\n    return 0\n"


def left(observation):
    return 0


@pytest.mark.pinned
def test_an_old_gymnasium_and_the_newest_play_in_one_competition(hosting, tmp_path, monkeypatch):
    file = shutil.copytree(ROOT / "examples" / SLUG, tmp_path / "lab") / "competition.toml"
    brief = file.read_text().replace("episodes = 10", "episodes = 1").replace("= 100", "= 20")
    brief = brief.replace("{ bernoulli = 0.5 }", "false")
    file.write_text(brief + "[practice]\nthetas = 1\n[validation]\nlanes = 1\n[test]\nlanes = 1\n")
    with pytest.raises(ImportError, match="FrameStack"):
        exec(file.with_name("old_pole.py").read_text(), {"gymnasium": gymnasium})

    with serving(tmp_path / "home", workers=0) as host:
        cli("create", file, env=host.env())
        tasks = ok(host.admin.get(f"/competitions/{SLUG}"))["whole_file"]["tasks"]
        old, new = (dict(pin.split("==") for pin in task["runtime"]["pins"]) for task in tasks)
        assert old["gymnasium"] == "0.29.1" and old["numpy"].startswith("1.")
        assert not new["gymnasium"].startswith("0.") and not new["numpy"].startswith("1.")
        python = build_runtime(RuntimeSpec(**tasks[1]["runtime"]), host.settings.home).python
        code = "from importlib.metadata import version; print(version('gymnasium'))"
        assert subprocess.check_output([python, "-c", code], text=True).strip() == new["gymnasium"]

        # From here on nothing is resolved or installed: the other commands share the home's builds.
        monkeypatch.setattr("blindtrial_eval.isolation.installer._run", None)
        monkeypatch.setenv("BLINDTRIAL_CACHE", str(host.settings.home))
        assert cli_json("amend", SLUG, file, env=host.env())["changed"] == []

        remote = (team := host.team(SLUG)).run(left, "test").scores
        # Action 0 walks up, away from the cliff; and pushing one way drops a pole in about 9 steps.
        assert remote["new"] == [-20] and 5 < remote["old"][0] < 15
        run = submit(hosted := host.team(SLUG), AGENT, "test", name="left.py")
        ByHand(host).drain()
        assert view(hosted, run)["scores"] == {task: own.tolist() for task, own in remote.items()}

        cli("fetch", SLUG, "--out", tmp_path, env=host.env(team.token))
        local = blindtrial.evaluate(tmp_path / f"{SLUG}.toml", left, lanes=1).scores
        assert local["new"] == [-20] and 5 < local["old"][0] < 15

        bundle = revealed_bundle(host, SLUG, tmp_path)
    assert manifest_of(bundle)["competition"]["tasks"] == tasks
    assert verified(bundle)["steps_replayed"] == 2 * (20 + remote["old"][0])
