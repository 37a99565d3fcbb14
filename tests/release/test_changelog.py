"""scripts/pin accepts a break once the changelog names it, and says what to write until then."""

import re
import sys

import pytest

from tests.release import __main__ as command
from tests.release import pinning

KEPT = {"blindtrial.tune | exists", "blindtrial tune | exists", "NewRun | may be object"}
SEED = "blindtrial.tune | takes seed=0 by default"
ENTRY = "- `blindtrial.tune` has no default `seed`.\n  Upgrade: pass one.\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command on a surface that loses and gains facts. Return its refusal, if any."""
    monkeypatch.setattr(pinning, "PINS", tmp_path)
    monkeypatch.setattr(pinning, "CHANGELOG", tmp_path / "CHANGELOG.md", raising=False)
    monkeypatch.setattr(sys, "argv", ["scripts/pin"])
    file = tmp_path / "surface.txt"

    def run(lost, changelog, gained=()):
        before, after = KEPT | set(lost), KEPT | set(gained)
        file.write_text("\n".join(before))
        if changelog is not None:
            (tmp_path / "CHANGELOG.md").write_text(f"# Changelog\n\n{changelog}")
        monkeypatch.setattr(command, "SURFACES", {"surface": lambda: after})
        try:
            command.main()
        except SystemExit as refusal:
            assert set(file.read_text().splitlines()) == before
            return str(refusal)
        assert set(file.read_text().splitlines()) == after
        return None

    return run


def test_an_addition_needs_no_entry(run):
    assert run([], None, gained=[SEED]) is None


def test_a_break_is_pinned_once_the_changelog_names_it(run):
    assert run([SEED], f"## Unreleased\n\n### Changed\n\n- Other.\n{ENTRY}\n## 0.1.0\n") is None


@pytest.mark.parametrize(
    "changelog",
    [
        None,
        f"## Unreleased\n\n## 0.1.0\n\n{ENTRY}",
        "## Unreleased\n\n- `tune` has no default `seed`.\n- `run` changed. Upgrade: rerun.",
        "## Unreleased\n\n- `tune` has no default `seed`. **Upgrade:**\n",
        "## Unreleased\n\n- `tune` has no default seed. Upgrade: pass one.",
        "## Unreleased\n\n- `tune` has no default `seeds`. Upgrade: pass some.",
        "## Unreleased\n\n- `tune` changed. Upgrade: rerun.\n- `seed` too. Upgrade: pass one.",
    ],
)
def test_otherwise_it_is_refused_with_what_to_write(run, changelog):
    refusal = run([SEED], changelog)
    assert re.search(r"## Unreleased.*- `tune` `seed`: .* Upgrade: ", refusal, re.DOTALL)
    assert SEED in refusal


def test_one_entry_does_not_excuse_another_break(run):
    refusal = run([SEED, "blindtrial tune | takes --grid: str"], f"## Unreleased\n{ENTRY}")
    assert "`tune` `--grid`" in refusal
    assert "seed" not in refusal


def test_force_does_not_excuse_a_break(run, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["scripts/pin", "--force"])
    assert run([SEED], None)
    assert "CHANGELOG.md" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lost", "gained", "named"),
    [
        (["blindtrial.Client | exists", "blindtrial.Client.run | takes slug"], [], "`Client`"),
        (["blindtrial teams | exists", "blindtrial teams add | exists"], [], "`blindtrial teams`"),
        ([], ["blindtrial tune | needs --out"], "`tune --out`"),
        (["GET /api/v1/jobs query show | default 0"], [], "`GET /jobs?show=`"),
        (["NewRun.seed | may be null", "NewRun | has seed"], [], "`seed`"),
        ([], ["NewRun | needs lanes"], "`lanes`"),
        (["the refusal too_late | exists"], [], "`too_late`"),
        (["BLINDTRIAL_PORT | is a setting"], [], "`BLINDTRIAL_PORT`"),
        (["acrobot version 1 | takes noise = 0.5: a number"], [], "`acrobot`"),
    ],
)
def test_a_thing_is_named_as_its_users_know_it(run, lost, gained, named):
    suggested = run(lost, None, gained)
    assert suggested
    assert run(lost, f"## Unreleased\n- {named} changed. Upgrade: do this.", gained) is None
    assert run(lost, f"## Unreleased\n{suggested}", gained) is None
