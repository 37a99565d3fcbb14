"""A team's signed proof of its test run, and how it is checked against a bundle."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from blindtrial_envs.errors import InputError
from blindtrial_eval.bundle.layout import Digest, Manifest, Word
from blindtrial_eval.bundle.report import Finding, Report
from blindtrial_eval.bundle.signing import is_signed
from blindtrial_eval.play.result import nulls_for_nan, with_metrics
from blindtrial_eval.spec.fields import Name, Slug, problems_of
from blindtrial_eval.stats.scores import Floats

# A run's `(lanes, trials)` scores, by task.
RunScores = Mapping[str, Floats]
RunMetrics = Mapping[str, Mapping[str, Floats]]

_MAX_BYTES = 2**16


class Receipt(BaseModel):
    format: Literal[1]
    competition: Slug
    commitment: Digest
    team: Name
    run: Word
    play: Word
    own_lanes: int = Field(description="0 for the common lanes.")
    scores: dict[Slug, Digest] = Field(description="The SHA-256 of each task's scores and metrics.")
    signature: str = Field(description="Of the other fields, by the competition's key.")

    @property
    def signed_part(self) -> bytes:
        fields = self.model_dump(exclude={"signature"})
        return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def score_digests(scores: RunScores, metrics: RunMetrics) -> dict[str, str]:
    """A task's metrics, if it has any, are digested with its scores."""
    texts = {
        task: json.dumps(nulls_for_nan(with_metrics(own, metrics[task]) if metrics[task] else own))
        for task, own in scores.items()
    }
    return {task: hashlib.sha256(text.encode()).hexdigest() for task, text in texts.items()}


def read_receipt(path: Path) -> Receipt:
    try:
        with path.open("rb") as file:
            # `json` finds the encoding, which a Windows shell or editor may have changed.
            return Receipt.model_validate(json.loads(file.read(_MAX_BYTES)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except ValidationError as error:
        place, fault = next(iter(problems_of(error.errors()).items()))
        raise InputError(f"{path} is not a receipt: {place}: {fault}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not a receipt: it is not JSON.") from None


def check_receipt(
    receipt: Receipt, manifest: Manifest, digests: Mapping[str, dict[str, str]], report: Report
) -> None:
    """`digests` are those of the bundle's scores, by entry."""

    def finding(message: str) -> Finding:
        text = f"{receipt.team}'s receipt for the run {receipt.run} {message}."
        return Finding(check="receipt", message=text, entry=receipt.team)

    if receipt.commitment != manifest.commitment:
        other = f"is for {receipt.competition} with the commitment {receipt.commitment}"
        return report.faults.append(finding(f"{other}, which is not this bundle's"))
    if not is_signed(manifest.public_key or "", "receipt", receipt.signed_part, receipt.signature):
        return report.faults.append(finding("is not signed by the competition's key"))
    entry = next((entry for entry in manifest.entries if entry.run == receipt.run), None)
    if entry is None:
        # Only the team can know whether the reason that the bundle gives is fair.
        left_out = "is not on the board: the bundle says that"
        if receipt.team in manifest.disqualified:
            return report.unchecked.append(finding(f"{left_out} the team was disqualified"))
        if receipt.team in manifest.refunded:
            return report.unchecked.append(finding(f"{left_out} a run of the team was refunded"))
        return report.faults.append(finding("is true, but the bundle leaves that run out"))
    recorded = entry.name, entry.play, entry.own_lanes, digests[entry.name]
    if recorded != (receipt.team, receipt.play, receipt.own_lanes, receipt.scores):
        return report.faults.append(finding("is true, but the bundle records that run otherwise"))
    report.notes.append(finding("matches its entry").message)
