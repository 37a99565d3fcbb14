"""The one clock behind deadlines, quotas and leases. Always UTC, whatever the machine's zone."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def show(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
