"""What the code in one sandbox may use."""

from typing import NamedTuple

KIB, MIB = 2**10, 2**20


class Limits(NamedTuple):
    """`wait_seconds` is how long the caller waits for it in all. `processes` counts threads too."""

    cpu_seconds: float
    wait_seconds: float
    memory_mb: int
    processes: int
    scratch_mb: int
    output_kb: int
