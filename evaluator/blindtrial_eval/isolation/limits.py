"""What the code in one sandbox may use."""

from typing import NamedTuple

KIB, MIB = 2**10, 2**20


class Limits(NamedTuple):
    """`wait_seconds` is how long the caller waits for it in all. Either time may be `math.inf`.

    `processes` counts threads too. Output past `output_kb` is a failure, or with `drops_output`
    pushes the oldest out. `subject` is what failures call the code.
    """

    cpu_seconds: float
    wait_seconds: float
    memory_mb: int
    processes: int
    scratch_mb: int
    output_kb: int
    drops_output: bool = False
    subject: str = "agent"
