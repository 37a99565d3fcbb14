"""Runs inside Schemathesis, and aims most of its requests at things that exist.

Left alone it would make up every slug and id, and learn only that they are not found.
"""

import json
import os
import random
import re

import schemathesis

from fuzz.mutating import graft

WORLD = json.loads(os.environ["FUZZ_WORLD"])
dice = random.Random()

_ENDS_THINGS = re.compile(r"close|reveal|token|disqualify|abandon|refund|cancel|revoke|confirm")
_CHOICES = {
    "task": ["car"],
    "stage": ["validation", "test"],
    "view": ["board", "matrix", "entry", "versus", "replay", "revealed"],
    "action": ["refund", "cancel", "extend", "disqualify", "restore", "reset", "revoke"],
    **{key: ["Owls", "Larks"] for key in ("team", "entry", "rival")},
    **{key: ["0", "1", "2", "999999999999"] for key in ("row", "column", "lane", "episode")},
}


schemathesis.serializer.alias("application/zip", "application/octet-stream")


@schemathesis.hook
def before_call(context, case, kwargs):
    path, method = case.operation.path, case.operation.method.upper()
    amends = method in ("PUT", "PATCH") and path.endswith("{slug}")
    usual = "unplayed" if amends else "spare" if _ENDS_THINGS.search(path) else "open"
    world = WORLD["worlds"][
        usual if path.endswith("/steps") or dice.random() < 0.75 else "finished"
    ]
    kind = next(
        (k for k in ("runs", "jobs", "submissions", "invites") if f"{k}/{{id}}" in path), ""
    )
    real = _CHOICES | {
        "slug": [world["slug"]],
        "competition": [world["slug"]],
        "code": [world["code"]],
        "id": world.get("stepping" if path.endswith("/steps") else kind),
        "submission": world["submissions"],
        "target": ["Owls", *world["runs"], *world["jobs"], *map(str, world["invites"])],
    }
    _aim(case.path_parameters, real | {"name": ["Owls"]}, 0.9)
    _aim(case.query, real, 0.7)
    if path.startswith("/api/"):
        _aim(case.body, real, 0.7)
        _give_body(case, path, method, world)
    elif case.media_type == "application/x-www-form-urlencoded" and isinstance(case.body, dict):
        typed = real | {"name": [f"team {dice.getrandbits(40)}"], "closes": ["2999-01-01T00:00"]}
        case.body = dict.fromkeys([*typed, "token"], "") | case.body  # a form ignores others
        _aim(case.body, typed, 0.8)
    if path == "/sign-in" and isinstance(case.body, dict):
        _aim(case.body, {"token": [world["token"] or ""]}, 0.5)
    if world["token"]:
        case.headers["Authorization"] = f"Bearer {world['token']}"
    if "cookies" in world:
        case.cookies = {} if path.endswith(("/sign-in", "/join")) else world["cookies"]
        if isinstance(case.body, dict):
            case.body["form_key"] = world["form_key"]


def _aim(values, real, chance):
    for key in values if isinstance(values, dict) else ():
        if real.get(key) and dice.random() < chance:
            values[key] = dice.choice(real[key])


def _give_body(case, path, method, world):
    """Where the schema says little of a body, spoil a good one in one place."""
    if method == "GET" or dice.random() < 0.25:
        return
    if path.endswith("/submissions"):
        case.query = {**(case.query or {}), "name": "agent.py"}
        case.body, case.media_type = b"def push(observation): return 0", "application/octet-stream"
        return
    slug = f"new-{dice.getrandbits(40)}" if method == "POST" else world["slug"]
    file = WORLD["competition"] | {"slug": slug, "description": "A *car*."}
    file["baselines"] = [{"name": "chance", "agent": "random", "params": {}}]
    good = {
        "competitions": file,
        "{slug}": file,
        "steps": dice.choice([{"seq": 0}, {"seq": 1, "actions": [0, 1, 2], "forfeits": [1]}]),
        "extension": {"stage": "test", "closes": "2999-01-01T00:00Z"},
        "roster": {"students": [{"student_id": "007", "team": "Wrens"}]},
    }.get(path.rpartition("/")[2])
    if good:
        # As bytes, since Schemathesis cannot hold NaN or half a character in a body of its own.
        case.body = json.dumps(good if dice.random() < 0.3 else graft(good, dice)).encode()
        case.media_type = "application/json"
