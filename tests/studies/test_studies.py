import ast
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import blindtrial
from studies.overfitting.primed import Primed
from studies.td_evolution import verdicts
from studies.td_evolution.curves import Curves
from tests.support.reference import competition

ROOT = Path(__file__).parents[2]


def run(study, out):
    command = [sys.executable, "-m", f"studies.{study}", "--size", "tiny", "--out", out]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return (out / "results.md").read_text()


@pytest.mark.parametrize(
    ("study", "rows", "count", "figures"),
    [("td_evolution", r"\| (Faster|Better) \|", 12, 6), ("overfitting", r"\| `\w+` \|", 3, 2)],
)
def test_a_tiny_study_writes_its_results_and_resumes(study, rows, count, figures, tmp_path):
    results = run(study, tmp_path)
    assert len(re.findall(rows, results)) == count and "nan" not in results
    assert len(list(tmp_path.glob("*.png"))) == figures
    lost, *others = sorted((tmp_path / "journal").iterdir())
    written = [file.stat().st_mtime_ns for file in others]
    lost.unlink()
    assert run(study, tmp_path) == results
    assert lost.exists() and [file.stat().st_mtime_ns for file in others] == written


def test_the_papers_are_rerun_through_the_public_api():
    files = [*ROOT.glob("studies/*.py"), *ROOT.glob("studies/[ot]*/*.py")]
    assert len(files) > 10
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                named = [getattr(node, "module", alias.name) for alias in node.names]
                assert not any(re.match("blindtrial.", name) for name in named), file
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "blindtrial":
                assert node.attr in blindtrial.__all__, file


def test_the_primed_policy_is_as_good_as_the_known_optimum():
    # The best mean over uniform starts is about -47.4; over these episodes its error is 0.2.
    source = competition(episodes=50, score="per_episode")
    assert blindtrial.evaluate(source, Primed, lanes=500).scores["task"].mean() > -48


def test_faster_looks_at_the_first_tenth_of_the_longer_budget():
    rivals = {
        "short": Curves(np.array([5, 10, 15]), np.array([[1.0, 3.0, 9.0]])),
        "long": Curves(np.array([5, 10, 15, 100]), np.array([[0.0, 2.0, 50.0, 70.0]])),
    }
    assert verdicts.early(rivals) == {"short": 2, "long": 1}
    assert verdicts.final(rivals) == {"short": 9, "long": 70}
    assert verdicts.times_to(10, rivals["short"]) == np.inf
    assert verdicts.times_to(2, rivals["long"]) == 10


def test_verdicts_agree_with_scipy():
    steady = np.arange(10.0)
    scores = {"a": steady, "b": steady + 0.5}
    welch = stats.ttest_ind(*scores.values(), equal_var=False).pvalue
    assert verdicts.by_t_test(scores) == ("tie", pytest.approx(welch))
    assert verdicts.by_sign_test(scores) == ("b", pytest.approx(stats.binomtest(10, 10).pvalue))
    assert verdicts.by_t_test({"a": steady + 9, "b": steady}).winner == "a"
