"""Signs a team's receipt for its test run."""

from blindtrial_eval.bundle.receipts import Receipt, score_digests
from blindtrial_eval.bundle.signing import sign
from blindtrial_server.contest.results import trial_scores_of
from blindtrial_server.errors import refusal
from blindtrial_server.store.tables import RunRow


def has_receipt(run: RunRow) -> bool:
    counts = run.ended_at and run.charged_at and not run.refunded_at
    return bool(run.stage == "test" and counts and run.team.competition.signing_key)


def receipt_of(run: RunRow) -> Receipt:
    """The same run always gives the same receipt."""
    competition = run.team.competition
    if competition.signing_key is None:
        message = (
            f"{competition.slug} was created by Blindtrial 0.1.0, and has no key to sign with."
        )
        raise refusal(409, "no_receipt", message)
    if not has_receipt(run):
        raise refusal(409, "no_receipt", "Only a test run that has ended and counts has a receipt.")
    receipt = Receipt(
        format=1,
        competition=competition.slug,
        commitment=competition.commitment,
        team=run.team.name,
        run=run.id,
        play=run.play,
        own_lanes=run.own_lanes,
        scores=score_digests({task.name: trial_scores_of(task) for task in run.tasks}),
        signature="",
    )
    receipt.signature = sign(competition.signing_key, "receipt", receipt.signed_part)
    return receipt
