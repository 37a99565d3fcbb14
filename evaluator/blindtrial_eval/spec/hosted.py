"""`[hosted]`: what an uploaded agent may use. All but the sizes of the upload are for each lane."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from blindtrial_envs.errors import SpecError
from blindtrial_eval.spec.fields import Section, Whole
from blindtrial_eval.spec.runtime import Pins, Requirements, RuntimeSpec

KIB, MIB = 2**10, 2**20
MAX_UPLOAD_MB = 1024
MAX_UNPACKED_MB = 8192
_INSTALL_MB = 1024


class HostedSpec(Section):
    cpu_seconds: Annotated[float, Field(ge=0.1, le=10**6)] = 300
    wall_seconds: Annotated[float, Field(ge=0.1, le=10**8)] | None = None
    memory_mb: Annotated[int, Field(ge=128, le=2**20), Whole] = 2048
    processes: Annotated[int, Field(ge=1, le=1024), Whole] = 64
    scratch_mb: Annotated[int, Field(ge=1, le=2**16), Whole] = 256
    output_kb: Annotated[int, Field(ge=1, le=2**16), Whole] = 1024
    upload_mb: Annotated[int, Field(ge=1, le=MAX_UPLOAD_MB), Whole] = 50
    unpacked_mb: Annotated[int, Field(ge=1, le=MAX_UNPACKED_MB), Whole] = 200
    # These are None unless written, so that a competition without them is stored as it always was.
    requirements: Requirements | None = None
    pins: Pins | None = None  # settled by the server, as a task's are
    install: bool | None = None
    install_mb: Annotated[int, Field(ge=1, le=2**16), Whole] | None = None
    step_ms: Annotated[float, Field(ge=1, le=10**9)] | None = None
    bank_seconds: Annotated[float, Field(ge=0.001, le=10**6)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pins and not (self.requirements or self.install):
            raise SpecError({"pins": "only settle the versions of requirements; there are none"})
        return self

    @property
    def runtime(self) -> RuntimeSpec | None:
        """None stands for the operator's Python. Packages are only ever added to a runtime."""
        if not (self.requirements or self.install):
            return None
        return RuntimeSpec(requirements=self.requirements or ["numpy"], pins=self.pins)

    @property
    def action_limits(self) -> dict[str, float]:
        """Those that are set, by key."""
        return self.model_dump(include={"step_ms", "bank_seconds"}, exclude_none=True)

    @property
    def install_bytes(self) -> int:
        return (self.install_mb or _INSTALL_MB) * MIB

    @property
    def backstop_seconds(self) -> float:
        """How long a lane waits for its agent in all: by default, ample on a very busy host."""
        return self.wall_seconds or 10 * self.cpu_seconds + 60

    @property
    def upload_bytes(self) -> int:
        return self.upload_mb * MIB
