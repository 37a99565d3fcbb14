"""Checks a bundle link by link: commitment, signature, thetas, scores, board and receipts."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from blindtrial_envs.errors import InputError, SpecError
from blindtrial_envs.gym.host import Host
from blindtrial_envs.numerics import fingerprint
from blindtrial_eval.bundle.entry_check import EntryCheck, FindAgent
from blindtrial_eval.bundle.layout import BOARD, Manifest, thetas_file
from blindtrial_eval.bundle.reading import MAX_JSON_BYTES, Bundle, open_bundle
from blindtrial_eval.bundle.receipts import Receipt, check_receipt, score_digests
from blindtrial_eval.bundle.report import Finding, Report, listed
from blindtrial_eval.bundle.runtime_check import TRUST_ADVICE, can_replay
from blindtrial_eval.play.result import with_metrics
from blindtrial_eval.reports.board import BoardEntry, as_served, rank_board
from blindtrial_eval.spec.commitment import commitment
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.limits import check_size
from blindtrial_eval.spec.reading import load_competition
from blindtrial_eval.spec.task import TaskSpec
from blindtrial_eval.stats.pairs import Pairs
from blindtrial_eval.stats.scores import Floats, Metrics
from blindtrial_eval.workers.hosts import verifying_host

# Another SciPy, or another machine's logarithm, may move the last digits.
_LAST_DIGITS = 1e-9
# Another version may word these differently.
_PROSE = "summary", "notes"
# A board of format 1 does not have these throughout.
_SINCE_FORMAT_2 = "play", "own_lanes", "void_lanes", "metrics"


def verify(
    path: Path,
    find_agent: FindAgent,
    *,
    published: str | None = None,
    receipts: Iterable[Receipt] = (),
    allowed_modules: Collection[str] = (),
    trust_code: bool = False,
    show: Callable[[str], None] = lambda doing: None,
) -> Report:
    """`published` is the commitment as it was seen before the competition was played.

    A runtime's code runs in the sandbox. Only `trust_code` lets it run where there is none.
    """
    host = verifying_host(allowed_modules, None if trust_code else TRUST_ADVICE)
    with open_bundle(path) as bundle:
        manifest = bundle.manifest
        spec = _competition(manifest, host)
        signed = bool(manifest.public_key and bundle.is_signed_by(manifest.public_key))
        report = Report(
            spec.slug, manifest.commitment, bundle.fingerprint, len(manifest.entries), signed
        )
        report.notes += _decisions(manifest, spec)
        draw = Draw(spec, bytes.fromhex(manifest.secret), "test")
        for fault in _commitment_faults(manifest, draw, published):
            report.faults.append(Finding(check="commitment", message=fault))
        for own_lanes, task in product(manifest.lane_sets, spec.tasks):
            report.faults += _theta_faults(bundle, replace(draw, own_lanes=own_lanes), task)
        ready = {own.name: can_replay(bundle, report, own, trust_code, show) for own in spec.tasks}
        scores: dict[str, dict[str, Floats]] = {}
        metrics: dict[str, dict[str, dict[str, Floats]]] = {}
        for number, entry in enumerate(manifest.entries):
            if entry.name in scores:
                raise bundle.damaged(f"two entries are named {entry.name!r}")
            scores[entry.name], metrics[entry.name] = {}, {}
            lanes = replace(draw, own_lanes=entry.own_lanes)
            for task in spec.tasks:
                show(f"Replaying entry {number + 1} of {report.entries}, task {task.name}")
                checker = EntryCheck(bundle, report, lanes, number, entry, task)
                own = checker.recorded()
                scores[entry.name][task.name] = own.scores
                metrics[entry.name][task.name] = own.metrics
                recorded = with_metrics(own.scores, own.metrics)
                if not ready[task.name]:
                    continue
                if entry.baseline:
                    checker.check_baseline(recorded, find_agent)
                else:
                    checker.check_log(recorded)
        for fault in _board_faults(bundle, spec, scores, metrics, report.notes):
            report.faults.append(Finding(check="board", message=fault))
        for fault in _signature_faults(bundle, signed):
            report.faults.append(Finding(check="signature", message=fault))
        for receipt in receipts:
            digests = {name: score_digests(own, metrics[name]) for name, own in scores.items()}
            check_receipt(receipt, manifest, digests, report)
    return report


def _competition(manifest: Manifest, host: Host) -> Competition:
    try:
        spec = load_competition(manifest.competition, host)
        check_size(spec, spec.test.lanes, scored=True)
    except SpecError as error:
        raise InputError(
            f"The bundle's competition cannot be played here. {error}\n"
            "If it needs a module that you trust, install that and pass --allow-module."
        ) from None
    return spec


def _decisions(manifest: Manifest, spec: Competition) -> Iterator[str]:
    if not manifest.public_key:
        yield (
            "The bundle is unsigned, as its competition was created by Blindtrial 0.1.0, so an "
            "entry could have been left out. Compare its fingerprint with a copy from the server."
        )
    if earlier := manifest.earlier_commitments:
        yield f"The rules were amended; earlier commitments were {', '.join(earlier)}."
    if manifest.disqualified:
        yield f"Disqualified, and so left out: {', '.join(manifest.disqualified)}."
    if manifest.refunded:
        yield f"Had a test run refunded: {', '.join(manifest.refunded)}."
    entered = {entry.name for entry in manifest.entries}
    if missing := [baseline.name for baseline in spec.baselines if baseline.name not in entered]:
        yield f"Baselines that are left out: {', '.join(missing)}."
    for ruling in manifest.rulings:
        where = "; ".join(f"{task}, {listed('lane', at)}" for task, at in ruling.lanes.items())
        yield (
            f"{ruling.name}'s run {ruling.run} met a fault of the {ruling.fault} ({where}). "
            f"An organizer ruled: {ruling.ruling}."
        )
    for entry in manifest.entries:
        if entry.own_lanes:
            yield f"{entry.name} played lanes of its own, not the common ones."
        elif entry.name in manifest.refunded and entry.play == "remote":
            yield f"{entry.name} played the common lanes after a refund, and may have seen them."
        if entry.reason:
            yield f"{entry.name}'s run was ended early ({entry.reason}); unfinished lanes failed."


def _commitment_faults(manifest: Manifest, draw: Draw, published: str | None) -> Iterator[str]:
    found = commitment(draw.competition, draw.secret, manifest.public_key)
    if found != manifest.commitment:
        yield (
            f"The secret and the competition give the commitment {found}, not the bundle's "
            f"{manifest.commitment}: one of them has been altered."
        )
    if published and published != manifest.commitment:
        amended = ", which an amendment replaced" * (published in manifest.earlier_commitments)
        yield f"The bundle's commitment is {manifest.commitment}, not {published}{amended}."


def _signature_faults(bundle: Bundle, signed: bool) -> Iterator[str]:
    if bundle.manifest.public_key is None:
        return
    if not signed:
        yield "The manifest is not signed by the competition's key: the bundle has been altered."
    if added := bundle.unlisted():
        yield f"The signature does not cover {added[0]!r:.100}, which has been added."


def _theta_faults(bundle: Bundle, draw: Draw, task: TaskSpec) -> Iterator[Finding]:
    name, lanes = thetas_file(task.name, draw.own_lanes), draw.competition.test.lanes
    tolerance = 0.0 if bundle.manifest.numerics == fingerprint() else _LAST_DIGITS
    wrong: dict[int, str] = {}
    with bundle.open(name) as file:
        for lane, thetas in enumerate(draw.thetas(task, range(lanes))):
            expected = json.dumps(thetas)
            try:
                recorded = json.loads(file.readline(min(10 * len(expected), MAX_JSON_BYTES)))
            except (ValueError, RecursionError):
                raise bundle.damaged(f"line {lane + 1} of {name} is not JSON") from None
            if difference := next(_differences(recorded, json.loads(expected), tolerance), None):
                wrong[lane] = difference
    if wrong:
        lane, difference = next(iter(wrong.items()))
        more = f" {len(wrong)} lanes differ in all." if len(wrong) > 1 else ""
        message = (
            f"Task {task.name}, lane {lane}: its theta does not follow from the secret: "
            f"trials{difference}.{more}"
        )
        yield Finding(check="thetas", message=message, task=task.name, lanes=list(wrong))
    elif not bundle.is_as_listed(name):
        yield Finding(check="thetas", message=f"{name} has been altered.", task=task.name)


def _board_faults(
    bundle: Bundle,
    spec: Competition,
    scores: dict[str, dict[str, Floats]],
    metrics: Mapping[str, Metrics],
    notes: list[str],
) -> Iterator[str]:
    manifest = bundle.manifest
    entries = {
        entry.name: BoardEntry(
            scores[entry.name],
            "baseline" if entry.baseline else entry.play,
            bool(entry.own_lanes),
            metrics[entry.name],
        )
        for entry in manifest.entries
    }
    void = {task.name: lanes for task in spec.tasks if (lanes := manifest.void_lanes(task.name))}
    if any(lanes[-1] >= spec.test.lanes for lanes in void.values()):
        raise bundle.damaged("a ruling names a lane that the test stage does not have")
    if sum(map(len, void.values())) == spec.test.lanes * len(spec.tasks):
        raise bundle.damaged("its rulings void every lane")
    expected = rank_board(spec, entries, void, manifest.public_key)
    recorded = bundle.read(BOARD, dict[str, Any])
    if "pairs" not in recorded:  # 0.1.0 listed them however many they were
        expected = as_served(expected)
    ignored = _PROSE + _SINCE_FORMAT_2 * (manifest.format == 1)
    differences = _differences(recorded, expected, _LAST_DIGITS, ignore=ignored)
    if difference := next(differences, None):
        yield f"The board does not follow from the recorded scores: {difference.lstrip('.')}."
    elif not bundle.is_as_listed(BOARD):
        yield f"{BOARD} has been altered."
    elif recorded.get("summary") != expected["summary"]:
        notes.append(
            "The board's summary was edited, or worded by another version. "
            f"The scores say: {expected['summary']}"
        )


def _differences(
    recorded: Any, expected: Any, tolerance: float, ignore: Collection[str] = ()
) -> Iterator[str]:
    """Each place where a recorded structure departs from what is expected. It may hold more."""
    if isinstance(expected, dict) and isinstance(recorded, dict):
        about = " and ".join(x for x in map(expected.get, ("name", "a", "b")) if type(x) is str)
        for key, value in expected.items():
            if key not in ignore:
                for inner in _differences(recorded.get(key), value, tolerance, ignore):
                    yield f".{key}{inner} (for {about})" if about else f".{key}{inner}"
    elif isinstance(expected, list | Pairs) and isinstance(recorded, list):
        if len(recorded) != len(expected):
            yield f" has {len(recorded)} items, not {len(expected)}"
        for i, (own, value) in enumerate(zip(recorded, expected, strict=False)):
            for inner in _differences(own, value, tolerance, ignore):
                yield f"[{i}]{inner}"
    elif recorded != expected and not (
        isinstance(recorded, float)
        and isinstance(expected, float)
        and math.isclose(recorded, expected, rel_tol=tolerance, abs_tol=tolerance**2)
    ):
        yield f" is {recorded!r:.60}, not {expected!r:.60}"
