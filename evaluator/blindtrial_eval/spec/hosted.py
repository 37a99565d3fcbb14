"""`[hosted]`: what an uploaded agent may use. All but the sizes of the upload are for each lane."""

from typing import Annotated

from pydantic import Field

from blindtrial_eval.spec.fields import Section, Whole

KIB, MIB = 2**10, 2**20
MAX_UPLOAD_MB = 1024
MAX_UNPACKED_MB = 8192


class HostedSpec(Section):
    cpu_seconds: Annotated[float, Field(ge=0.1, le=10**6)] = 300
    wall_seconds: Annotated[float, Field(ge=0.1, le=10**8)] | None = None
    memory_mb: Annotated[int, Field(ge=128, le=2**20), Whole] = 2048
    processes: Annotated[int, Field(ge=1, le=1024), Whole] = 64
    scratch_mb: Annotated[int, Field(ge=1, le=2**16), Whole] = 256
    output_kb: Annotated[int, Field(ge=1, le=2**16), Whole] = 1024
    upload_mb: Annotated[int, Field(ge=1, le=MAX_UPLOAD_MB), Whole] = 50
    unpacked_mb: Annotated[int, Field(ge=1, le=MAX_UNPACKED_MB), Whole] = 200

    @property
    def backstop_seconds(self) -> float:
        """How long a lane waits for its agent in all: by default, ample on a very busy host."""
        return self.wall_seconds or 10 * self.cpu_seconds + 60

    @property
    def upload_bytes(self) -> int:
        return self.upload_mb * MIB
