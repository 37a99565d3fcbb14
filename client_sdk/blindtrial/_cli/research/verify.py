"""`blindtrial verify`."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from blindtrial_envs.errors import InputError
from blindtrial_eval.reports.grids import printable
from blindtrial_eval.terminal.commands import Json, print_json

if TYPE_CHECKING:
    from blindtrial_eval.bundle.report import Report
    from blindtrial_eval.play.agents import Agent
    from blindtrial_eval.spec.competition import BaselineSpec

# 2 is taken by a mistake in the command line.
_EXIT_STATUS = {"verified": 0, "failed": 1, "incomplete": 3}


def verify(
    bundle: Annotated[Path, Argument(help="What `export --bundle` wrote.")],
    commitment: Annotated[
        str | None, Option(metavar="HEX", help="The commitment that you saw at the start.")
    ] = None,
    receipt: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A team's receipt for its test run. Repeatable."),
    ] = None,
    allow_module: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A module that the bundle may import. Repeatable."),
    ] = None,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the bundle's own code even without a sandbox.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check a final result, with no server. Exits 1 if it is wrong, 3 if a part is unchecked."""
    from pydantic_core import to_jsonable_python
    from rich.console import Console

    from blindtrial_eval.bundle import verifying
    from blindtrial_eval.bundle.receipts import read_receipt

    if commitment is not None:
        commitment = "".join(commitment.split()).lower()
        if not re.fullmatch("[0-9a-f]{64}", commitment):
            raise InputError("A commitment is 64 hex digits; copy the whole of it.")
    allowed, receipts = allow_module or (), [read_receipt(path) for path in receipt or ()]
    with Console(stderr=True).status("Reading the bundle") as status:
        report = verifying.verify(
            bundle,
            partial(_find_baseline, allowed),
            published=commitment,
            receipts=receipts,
            allowed_modules=allowed,
            trust_code=trust_code,
            show=status.update,
        )
    if as_json:
        print_json({"verdict": report.verdict, **to_jsonable_python(report)})
    else:
        _print_report(report, compared=commitment is not None)
    raise typer.Exit(_EXIT_STATUS[report.verdict])


def _find_baseline(allowed: Collection[str], baseline: "BaselineSpec") -> "Agent":
    """A bundle is someone else's file, so it chooses no code to run but a reference agent."""
    from blindtrial_eval.baselines import REFERENCE
    from blindtrial_eval.baselines.lookup import find_agent

    if baseline.agent not in REFERENCE:
        module = baseline.agent.rpartition(":")[0]
        if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
            raise InputError(f"{baseline.agent!r} is neither a reference agent nor module:Name.")
        if not any(f"{module}.".startswith(f"{parent}.") for parent in allowed):
            raise InputError(f"if you trust its code, pass --allow-module {module}")
    return find_agent(baseline.agent, baseline.params)


def _print_report(report: "Report", *, compared: bool) -> None:
    source = "the one you gave" if compared else "compare it with the one you saw at the start"
    print(f"Commitment:  {report.commitment}" + ("" if report.faults else f" ({source})"))
    print(f"Fingerprint: {report.fingerprint} (the same for every true copy)")
    if report.signed:
        print("Signature:   made by the key that the commitment binds")
    print(f"Entries: {report.entries}. Steps replayed: {report.steps_replayed:,}.")
    for heading, lines in (
        ("Note", report.notes),
        ("Not checked", [finding.message for finding in report.unchecked]),
        ("Wrong", [finding.message for finding in report.faults]),
    ):
        for line in lines:
            print(f"{heading}: {printable(line)}")
    conclusions = {
        "verified": "is verified: the commitment holds, the thetas follow from the secret, "
        "the actions replay to the scores, and the board follows from those.",
        "incomplete": "could be checked only in part. Nothing was found to be wrong.",
        "failed": "fails the check.",
    }
    print(f"{report.competition} {conclusions[report.verdict]}")
