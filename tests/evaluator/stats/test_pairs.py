"""A large field's pairs are made when asked for. Here small fields are treated as large."""

import copy
import json
import pickle
from itertools import combinations

import numpy as np
import pytest

from blindtrial import compare
from blindtrial_eval.stats import pairs
from blindtrial_eval.terminal.commands import print_json
from blindtrial_eval.terminal.rankings import print_ranking

SCORES = {f"e{i}": own + i / 3 for i, own in enumerate(np.random.default_rng(0).random((14, 20)))}


def ranked():
    return compare(SCORES, baselines=["e2", "e7", "e8"])


@pytest.fixture
def listed(monkeypatch):
    plain = dict(ranked())
    monkeypatch.setattr(pairs, "MOST_LISTED", 0)
    monkeypatch.setattr(pairs, "_BLOCK", 7)
    assert isinstance(ranked().unlisted()["pairs"], pairs.Pairs)
    return plain


def test_users_get_plain_lists_however_they_ask(listed):
    assert ranked() == listed and listed == ranked()
    assert json.dumps(ranked()) == json.dumps(listed)
    for way in dict, copy.deepcopy, lambda x: x.copy(), lambda x: pickle.loads(pickle.dumps(x)):
        assert json.dumps(way(ranked())) == json.dumps(listed)
    for own in ranked()["pairs"], ranked().get("pairs"), ranked().pop("pairs"):
        assert type(own) is list and own == listed["pairs"]


def test_what_is_printed_is_unchanged(listed, capsys):
    board = ranked().unlisted()
    print_json(board)
    assert capsys.readouterr().out == json.dumps(listed, indent=2, ensure_ascii=False) + "\n"
    print_ranking(listed, "")
    expected = capsys.readouterr().out
    print_ranking(board, "")
    assert capsys.readouterr().out == expected


def test_pairs_are_found_by_position(listed):
    board = ranked().unlisted()
    names = [own["name"] for own in board["entries"] + board["baselines"]]
    for (i, a), (j, b) in combinations(enumerate(names), 2):
        found = pairs.pair_at(board, i, j)
        assert (found["a"], found["b"]) == (a, b)
    found = pairs.pairs_at(board, reversed(list(combinations(range(len(names)), 2))))
    assert [(own["a"], own["b"]) for own in found][::-1] == list(combinations(names, 2))
    among = [(own["a"], own["b"]) for own in pairs.pairs_among(board, 4)]
    assert among == list(combinations(names[:4], 2))
