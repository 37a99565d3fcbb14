"""The README and the manual say what is so."""

import re
import shlex
import shutil

import pytest

from tests.support.commands import command
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_agent_gives_the_readmes_result(tmp_path):
    readme = PAGES[0].read_text()
    (tmp_path / "agent.py").write_text(re.search(r"```python\n(.*?)```", readme, re.S)[1])
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    typed, shown = re.search(r"```console\n\$ (.*?)\n(.*?)(…\n)?```", readme, re.S).groups()[:2]
    printed = command(*shlex.split(typed), cwd=tmp_path).stdout
    # Columns are wider in some versions of Rich.
    assert re.sub(r"[\s─]+", " ", shown) in re.sub(r"[\s─]+", " ", printed)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
