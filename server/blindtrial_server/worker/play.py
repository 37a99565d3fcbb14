"""Carries out an order, in a process of the pool or of a cluster. It uses no database."""

import json
import secrets
import traceback
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from blindtrial_envs.errors import InputError
from blindtrial_envs.numerics import fingerprint
from blindtrial_envs.spaces import action_layout
from blindtrial_eval.baselines.lookup import find_agent
from blindtrial_eval.hosted.libraries import installed_for, require_met
from blindtrial_eval.hosted.sandbox import AgentSandbox, find_sandbox
from blindtrial_eval.hosted.submission.archive import unpack_once
from blindtrial_eval.isolation.errors import LaneCancelled, SandboxUnavailable
from blindtrial_eval.isolation.private_code import installation_stamp
from blindtrial_eval.isolation.runtimes import Runtime, build_runtime
from blindtrial_eval.play.local import play_locally
from blindtrial_eval.spec.competition import Competition
from blindtrial_eval.spec.draws import Draw
from blindtrial_eval.spec.reading import load_competition
from blindtrial_eval.workers.hosts import GuardedHost
from blindtrial_server.contest.allowed_baselines import forbidden_baseline
from blindtrial_server.store.disk import flush
from blindtrial_server.worker.hidden_modules import recorded_modules
from blindtrial_server.worker.log_merge import merge_logs
from blindtrial_server.worker.orders import Order, PartResult

# Of one lane's output, the start and the end are kept.
_OUTPUT_END_CHARACTERS = 16_000


class PlatformFault(Exception):
    """Only text, because not every exception survives pickling."""


def carry_out(order: Order) -> PartResult:
    """Whatever an agent does gives a result; what is raised is the platform's fault."""
    try:
        if not order.ticket.exists():
            raise FileNotFoundError(f"this machine must share the server's home: {order.folder}")
        # The pool has a process for each core, so each needs only one more at a time.
        private = tuple(sorted(recorded_modules(order.home)))
        spec = _load(order.spec_json, replace(order.host, private=private, cores=1))
        draw = Draw(spec, order.secret, order.stage, order.seed, order.own_lanes)
        kinds = {"rehearsal": _rehearse, "lane": _lane, "merge": _merge, "baseline": _baseline}
        return kinds[order.kind](order, draw)
    except Exception as error:
        raise PlatformFault("".join(traceback.format_exception_only(error)).strip()) from None


def sandbox_for(
    python: Path | Runtime | None, hidden: tuple[Path, ...], modules: tuple[str, ...] = ()
) -> AgentSandbox:
    """Found anew after any installation, which may have brought code that must be hidden."""
    return _sandbox(python, hidden, modules, installation_stamp())


# A failure is not remembered, so a machine that is repaired hosts without a restart.
@lru_cache(maxsize=8)
def _sandbox(
    python: Path | Runtime | None, hidden: tuple[Path, ...], modules: tuple[str, ...], stamp: object
) -> AgentSandbox:
    return find_sandbox(python, hidden, modules)


def _sandbox_of(order: Order) -> AgentSandbox:
    """Modules are looked up here, since a cluster's machine may keep them anywhere."""
    modules = {*order.host.allowed, *recorded_modules(order.home)}
    runtime = order.libraries.runtime
    python = build_runtime(runtime, order.home) if runtime else order.agent_python
    return sandbox_for(python, order.hidden, tuple(sorted(modules)))


def sandbox_problem(python: Path | None, hidden: tuple[Path, ...]) -> str | None:
    try:
        sandbox_for(python, hidden)
    except SandboxUnavailable as error:
        return str(error)
    return None


@lru_cache(maxsize=8)
def _load(spec_json: str, host: GuardedHost) -> Competition:
    return load_competition(json.loads(spec_json), host)


def _baseline(order: Order, draw: Draw) -> PartResult:
    def stop_if_cancelled(shares: object) -> None:
        if order.cancelled():
            raise LaneCancelled("The baseline was cancelled.")

    assert order.baseline
    if forbidden := forbidden_baseline(order.baseline["agent"], order.host.allowed):
        raise PermissionError(forbidden)
    agent = find_agent(order.baseline["agent"], order.baseline["params"])
    seed = order.baseline["seed"]
    outcomes = play_locally(draw, agent, {order.task: order.lanes}, seed, stop_if_cancelled)
    return PartResult(outcomes[order.task], numerics=fingerprint())


def _rehearse(order: Order, draw: Draw) -> PartResult:
    from blindtrial_eval.hosted.lane import rehearse_submission  # Linux only

    spec, sandbox = draw.competition, _sandbox_of(order)
    folder = _unpacked(order, spec)
    if order.libraries.unchecked:
        installed = installed_for(sandbox.python, set(map(Path, sandbox.hidden)))
        try:
            require_met(order.libraries.wanted, installed)
        except InputError as error:
            return PartResult(output=str(error), failure="error")
    for task in map(spec.public_task, spec.tasks):
        if failed := rehearse_submission(sandbox, folder, task, spec.hosted, order.cancelled):
            return PartResult(output=_printed(failed.output, failed.error), failure=failed.failure)
    return PartResult()


def _lane(order: Order, draw: Draw) -> PartResult:
    from blindtrial_eval.hosted.lane import play_lane  # Linux only

    sandbox = _sandbox_of(order)
    folder = _unpacked(order, draw.competition)
    path, logged = _new_log(order), order.stage == "test"
    with path.open("wb") if logged else nullcontext() as log:
        result = play_lane(
            sandbox, folder, draw, order.task, order.lanes[0], log=log, cancelled=order.cancelled
        )
    logs: list[str | None] = [_flushed(path)] if logged else []
    return PartResult(
        result.outcome, _printed(result.output, result.error), logs, None, fingerprint()
    )


def _merge(order: Order, draw: Draw) -> PartResult:
    merged: list[str | None] = []
    for task, names in order.lane_logs.items():
        if None in names:  # version 0.1.0 kept no log that passed its cap
            merged.append(None)
            continue
        layout = action_layout(draw.competition.task(task).dynamics.action_space)
        pieces = merge_logs([order.folder / str(name) for name in names], layout, order.folder)
        merged.append(_write_log(order, pieces))
    return PartResult(logs=merged)


def _write_log(order: Order, pieces: Iterable[bytes]) -> str:
    path = _new_log(order)
    with path.open("wb") as log:
        log.writelines(pieces)
    return _flushed(path)


def _new_log(order: Order) -> Path:
    """Not named by the lease: a cluster may carry out one order twice."""
    return order.folder / f"{secrets.token_hex(12)}.gz"


def _flushed(log: Path) -> str:
    """The name of a log, once it is safely on disk."""
    flush(log, top=log.parents[2])  # the home
    return log.name


def _unpacked(order: Order, spec: Competition) -> Path:
    assert order.submission
    add = partial(order.libraries.add_to, cache=order.home)
    return unpack_once(order.submission, order.folder / "agent", spec.hosted, add)


def _printed(output: str, error: str | None) -> str:
    text = "\n".join(filter(None, (output.rstrip("\n"), error)))
    if (left_out := len(text) - 2 * _OUTPUT_END_CHARACTERS) > 0:
        start, end = text[:_OUTPUT_END_CHARACTERS], text[-_OUTPUT_END_CHARACTERS:]
        return f"{start}\n[{left_out:,} characters left out]\n{end}"
    return text
