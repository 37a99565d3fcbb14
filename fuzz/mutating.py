"""Changes that keep an input's structure, and so get further than flipped bits do."""

import copy
import json
import math
import random
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

# The inputs to start from, and what reads one.
Target = tuple[list[bytes], Callable[[bytes], object]]

_VALUES: list[Any] = [
    *(None, True, False, [], {}, [[]], [{}], [0, 1], [1, 0], {"": None}),
    *(0, 1, 2, -1, 2**31, 2**53 + 1, 2**63, 10**400),
    *(0.5, -0.0, 5e-324, 1e99, -1e99, 1e308, -1e308, math.inf, math.nan),
    *("", " ", "\0", "\ud800", "é" * 70, "../x", "fixed", "meta", "mean", "final", "random"),
    *("Box", "Discrete", "Text", "Dict", "bool", "int8", "uint64", "float16", "float64"),
    *("0001-01-01T00:00+23:00", "2027-01-01T00:00Z", "9999-12-31T23:59-23:00"),
    *({"uniform": [0, 1]}, {"normal": [0, 1e99]}, {"choice": [1, "a"]}, {"bernoulli": 1}),
    *({"normal": [1, 5e-324], "truncate": [0.1, 0.2]}, {"log_uniform": [5e-324, 1e99]}),
    {"mixture": [{"choice": [True]}, 0.5], "weights": [0, 5e-324]},
]
_WORDS = [
    *("", "nan", "inf", "-inf", "1e308", "-1e308", "1e-320", "0", "9" * 4400, "0x" + "f" * 4000),
    *("failed", "n/a", "1,250", "1.250", "12±3", "5%", "²", "٣", "[1,2]", "[[", "true", "{}"),
    *("#", "# ", '"', "'", "=", "|", ";", "\t", "\n", "\r", "\0", "\ufeff", "\u00a0", "\u2028"),
    *("task", "lane", "trial", "agent", "score", "step", "Unnamed: 0", "mean", "sep=;"),
    *("1979-05-27", "07:32:00", "1979-05-27T07:32:00", '"\\u0000"', "a.a."),
]
_ZIP_RECORD = re.compile(rb"PK[\1-\7][\2-\10]")
_FIELDS = [bytes([byte]) * size for byte in (0, 1, 8, 0x20, 0x40, 0x80, 0xFF) for size in (1, 4)]
_TOKEN = re.compile(rb'"[\w-]*"|[\w.+-]+|\S|\n')
_INFLATED_BYTES = 2**17
_ONE_IN = 150


def mutate(data: bytes, seed: int) -> bytes | None:
    """None leaves the change to Atheris. Whatever comes before JSON is kept."""
    dice = random.Random(seed)
    if dice.random() < 0.3 or not data.strip():
        return None
    if records := [found.end() for found in _ZIP_RECORD.finditer(data)]:
        changed = bytearray(data)
        for _ in range(dice.randint(1, 3)):
            at, field = (
                dice.choice(records[-3:] + records) + dice.randrange(48),
                dice.choice(_FIELDS),
            )
            changed[at : at + len(field)] = field
        return bytes(changed)
    start = found.start() if (found := re.search(rb"[\[{]", data)) else 0
    try:
        return data[:start] + json.dumps(graft(json.loads(data[start:]), dice)).encode()
    except (ValueError, RecursionError):
        token = dice.choice(list(_TOKEN.finditer(data)))
        return data[: token.start()] + dice.choice(_WORDS).encode() + data[token.end() :]


def graft(tree: Any, dice: random.Random) -> Any:
    """A copy in which one node is removed, replaced, or copied to another place."""
    root = [copy.deepcopy(tree)]
    places = list(_places(root))
    (parent, key), (donor, name) = dice.choice(places), dice.choice(places)
    choice = dice.random()
    if choice < 0.15 and parent is not root:
        del parent[key]
    elif choice < 0.35 and isinstance(parent, dict) and isinstance(name, str):
        parent[name] = copy.deepcopy(donor[name])
    else:
        parent[key] = copy.deepcopy(donor[name] if choice < 0.5 else dice.choice(_VALUES))
    return root[0]


def _places(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from _places(node[key])


def with_inflated(data: bytes) -> Iterator[bytes]:
    """The input and, now and then, a copy with a piece repeated at length.

    That shows up whatever takes time or memory as the square of its input. The input decides
    which piece, so a find can be replayed.
    """
    yield data
    if data and (checksum := zlib.crc32(data)) % _ONE_IN == 0:
        dice = random.Random(checksum)
        start = dice.randrange(len(data))
        piece = data[start : start + dice.choice((1, 2, 2, 3, 4, 12, 40))]
        yield data[:start] + piece * (_INFLATED_BYTES // len(piece)) + data[start:]
