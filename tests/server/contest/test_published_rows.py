"""No row that teams could have fetched is scored, however it comes back."""

import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.organizing import amend, view
from tests.support.server import car_competition, ok, refused


@pytest.fixture(autouse=True)
def _same_secret(monkeypatch):
    """The secret deals the rows, and once in a while it would score no published one."""
    fixed = SimpleNamespace(token_bytes=bytes)
    monkeypatch.setattr("blindtrial_server.usecases.competitions.secrets", fixed)


def cars(count, seed=0):
    dice = random.Random(seed)
    return [
        {"force": dice.uniform(0.0008, 0.0016), "action_noise": dice.uniform(0.01, 0.3)}
        for _ in range(count)
    ]


def edited(rows, change):
    return [{name: change(value) for name, value in row.items()} for row in rows]


def rounded(rows):
    return [
        {"force": round(r["force"], 6), "action_noise": round(r["action_noise"], 2)} for r in rows
    ]


def task(rows, name="car"):
    return {"name": name, "domain": "mountain-car", "episodes": 1, "table": rows}


def written(*tasks, **sections):
    """Ten rows are published, and thirty are scored."""
    stages = {"practice": {"thetas": 10}, "validation": {"lanes": 5}, "test": {"lanes": 25}}
    return car_competition(tasks=list(tasks), **stages | sections)


def fetched(server, slug):
    rows = view(server, slug)["file"]["tasks"][0]["table"]
    return [{name: row[name] for name in ("force", "action_noise")} for row in rows]


def assert_refused(response, place="tasks[0].table"):
    fault = refused(response, 422, "invalid_competition")["problems"][place]
    assert "published" in fault
    return fault


EDITS = {
    "rounded": rounded,
    "rounded and reversed": lambda rows: rounded(rows)[::-1],
    "three digits": lambda rows: edited(rows, lambda x: float(f"{x:.3g}")),
    "cut off": lambda rows: edited(rows, lambda x: math.floor(x * 1e5) / 1e5),
    "float32": lambda rows: edited(rows, lambda x: float(np.float32(x))),
    "column added": lambda rows: [r | {"sensor_noise": i / 1e4} for i, r in enumerate(rows)],
    "constant added": lambda rows: [r | {"observation_invert": "yes"} for r in rows],
    "column dropped": lambda rows: [{"force": r["force"]} for r in rows],
    "dropped and rounded": lambda rows: [{"Force": round(r["force"], 7)} for r in rows],
    "column rewritten": lambda rows: [r | {"action_noise": r["action_noise"] / 2} for r in rows],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_cannot_bring_published_rows_back(server, edit):
    slug = server.create(written(task(cars(40))))
    before = view(server, slug)
    assert_refused(amend(server, slug, tasks=[task(EDITS[edit](cars(40)), "renamed")]))
    assert view(server, slug) == before


@pytest.mark.parametrize("edit", EDITS)
def test_the_same_edit_passes_once_the_published_rows_are_replaced(server, edit):
    slug = server.create(written(task(cars(40))))
    published = fetched(server, slug)
    rows = [row for row in cars(40) if row not in published] + cars(10, seed=1)
    ok(amend(server, slug, tasks=[task(EDITS[edit](rows))]))


def test_a_rounded_table_cannot_come_back_with_all_its_digits(server):
    slug = server.create(written(task(rounded(cars(40)))))
    assert_refused(amend(server, slug, tasks=[task(cars(40))]))


def test_rounded_copies_among_fresh_rows_are_named(server):
    slug = server.create(written(task(cars(40))))
    rows = rounded(fetched(server, slug)) + cars(30, seed=1)
    fault = assert_refused(amend(server, slug, tasks=[task(rows)]))
    named = fault.partition("such as ")[2].partition(" below")[0].split(", ")
    assert named and all(1 <= int(row) <= 10 for row in named)


def test_a_row_stays_published_through_a_chain_of_amendments(server):
    slug = server.create(written(task(cars(40))))
    ok(amend(server, slug, tasks=[task(cars(40, seed=1))]))
    ok(amend(server, slug, tasks=[{"name": "swing", "domain": "acrobot", "episodes": 1}]))
    assert_refused(amend(server, slug, tasks=[task(rounded(cars(40)))]))


def test_an_open_table_is_wholly_published(server):
    slug = server.create(written(task(cars(40))))
    ok(amend(server, slug, methodology="open"))
    assert_refused(amend(server, slug, methodology="secret"))
    ok(amend(server, slug, methodology="secret", tasks=[task(cars(40, seed=1))]))


def test_tuning_thetas_of_a_formula_cannot_become_scored_rows(server):
    theta = {"force": {"uniform": [0.0008, 0.0016]}, "action_noise": {"uniform": [0.0, 0.3]}}
    slug = server.create(written({**task(None), "theta": theta}))
    assert_refused(amend(server, slug, tasks=[task(fetched(server, slug) + cars(30))]))


def test_one_task_cannot_score_what_another_publishes(server):
    both = written(task(cars(40)), task(rounded(cars(40)), "other"))
    assert_refused(server.admin.post("/competitions", json=both))
    server.create(written(task(cars(40)), task(cars(40)[::-1], "other"), slug=both["slug"]))


FORCES = [{"force": round(0.0008 + i / 10**6, 6)} for i in random.Random(0).sample(range(400), 80)]
GRID = [{"force": (8 + i) / 10**4, "action_noise": j / 30} for j in range(10) for i in range(8)]


@pytest.mark.parametrize("rows", [cars(80), rounded(cars(80)), FORCES, GRID])
def test_honest_amendments_pass(server, rows):
    slug = server.create(written(task(rows[:40])))
    respelled = [{name.title(): row[name] for name in reversed(row)} for row in rows[39::-1]]
    ok(amend(server, slug, tasks=[task(respelled, "renamed") | {"episodes": 2}]))
    ok(amend(server, slug, tasks=[task(rows)]))
    ok(amend(server, server.create(written(task(rows[:40]))), tasks=[task(rows[40:])]))


@pytest.mark.parametrize("round_number", [0.0009, 0.001, 0.0011])
def test_a_round_number_among_new_rows_is_no_copy(server, round_number):
    def table(steps):
        return [{"force": round(round_number + step / 10**6, 6)} for step in steps]

    slug = server.create(written(task(table(range(-39, 40, 2)))))
    ok(amend(server, slug, tasks=[task(table(range(-40, 40, 2)))]))


def test_tables_that_share_only_a_switch_share_no_row(server):
    def table(column):
        return [{column: (10 + i) / 10**4, "observation_invert": i % 2 == 0} for i in range(40)]

    slug = server.create(written(task(table("force"))))
    ok(amend(server, slug, tasks=[task(table("action_noise"))]))
