from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports import figures
from blindtrial_eval.reports.summaries import rank
from blindtrial_eval.stats.curves import Curves

AWKWARD = ["<script>alert(1)</script>", r"$\nosuch{$", "_hidden", "强化学习"]


def field(names):
    random = np.random.default_rng(0)
    return {name: {"car": random.normal(i, 1, 20)} for i, name in enumerate(names)}


def curves(names):
    lanes = np.random.default_rng(0).normal(size=(4, 6))
    return {name: {"car": Curves(np.arange(6), lanes + i)} for i, name in enumerate(names)}


DRAW = {
    "wins": lambda names: figures.pairwise_wins(rank(field(names))),
    "places": lambda names: figures.place_intervals(rank(field(names))),
    "scores": lambda names: figures.score_distributions(field(names)),
    "curves": lambda names: figures.learning_curves(curves(names)),
}


def texts(figure):
    svg = ElementTree.fromstring(figures.render(figure, "svg"))
    return {element.text for element in svg.iterfind(".//{*}text")}


@pytest.mark.parametrize("kind", DRAW)
def test_names_stay_text(kind):
    assert set(AWKWARD) <= texts(DRAW[kind](AWKWARD))


@pytest.mark.parametrize("kind", DRAW)
def test_an_empty_field_says_so(kind):
    assert any(text.startswith("There are no") for text in texts(DRAW[kind]([])))


@pytest.mark.parametrize("kind", ["wins", "places", "scores"])
def test_fifty_names_are_all_shown_without_overlap(kind):
    figure = DRAW[kind]([f"team {i}" for i in range(50)])
    assert figures.render(figure).startswith(b"\x89PNG")
    boxes = [name.get_window_extent() for name in figure.axes[0].get_yticklabels()]
    assert len(boxes) == 50
    assert all(upper.y0 > lower.y1 and upper.x0 >= 0 for upper, lower in pairwise(boxes))


def test_the_matrix_shows_the_rows_share_and_marks_only_claims():
    scores = {"low": {"car": [0] * 19 + [9]}, "high": {"car": [1] * 20}}
    axes = figures.pairwise_wins(rank(scores)).axes[0]
    assert axes.images[0].get_array()[0, 1] == 0.95
    assert [text.get_text() for text in axes.texts] == ["19–1\n●", "1–19"]
    assert "●" not in "".join(texts(figures.pairwise_wins(rank(scores, claims=False))))


def test_each_of_many_learners_gets_a_panel():
    names = [f"team {i}" for i in range(9)]
    assert [axes.get_title() for axes in figures.learning_curves(curves(names)).axes] == names


def test_failed_lanes_are_owned_up_to():
    scores = {"a": {"car": [1, None, 1e9, 2]}, "b": {"car": [None] * 4}}
    assert {"1 failed", "4 failed"} <= texts(figures.score_distributions(scores))
    learned = curves(["a"])
    learned["a"]["car"].y[0, 3:] = np.nan
    assert "(1 of its lanes have gaps)" in texts(figures.learning_curves(learned))


def test_the_suffix_gives_the_format(tmp_path):
    figure = DRAW["places"](["a"])
    figures.save(figure, tmp_path / "places.PDF")
    assert (tmp_path / "places.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="did you mean 'png'"):
        figures.save(figure, tmp_path / "places.pgn")
