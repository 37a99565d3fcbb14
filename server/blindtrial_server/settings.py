"""What the operator can set: by a flag of `serve`, or as BLINDTRIAL_<NAME> in the environment."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL

from blindtrial_envs.errors import SpecError
from blindtrial_eval.isolation.installer import download_cache
from blindtrial_eval.spec.competition import DEFAULT_MAX_LOG_BYTES
from blindtrial_eval.spec.runtime_files import user_cache
from blindtrial_eval.workers.hosts import GuardedHost, server_host
from blindtrial_eval.workers.worker import WorkerLimits
from blindtrial_server.database_url import is_sqlite, read_url

# A prefix that began like one of our own addresses could not be told from it.
_OWN_PATHS = "api|competitions|create|docs|runs|series|sign-in|sign-out|static|token|videos"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BLINDTRIAL_")

    home: Path = Path("blindtrial-home")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    # Where a proxy shows the server, if not at its root: /rl, say.
    path_prefix: str = ""
    database_url: str | None = Field(None, repr=False)  # it may hold a password
    allowed_modules: tuple[str, ...] = ()
    # Processes for hosted runs and baselines: by default one for each core. With 0, none.
    workers: int | None = Field(None, ge=0, le=1024)
    scheduler: str | None = None
    agent_python: Path | None = None

    # How long to wait for a locked database before answering 503.
    database_wait_seconds: float = Field(5.0, gt=0, le=3600)
    # Lanes that have not been stepped for this long leave memory.
    hold_seconds: float = Field(60.0, gt=0)
    # Past this, those that were stepped longest ago leave it sooner.
    max_held_bytes: int = Field(2**30, ge=0)
    requests_per_second: float = Field(100.0, gt=0)
    max_open_practice_runs: int = Field(64, ge=1)
    max_action_log_bytes: int = Field(DEFAULT_MAX_LOG_BYTES, ge=0)
    # A part of a job whose worker is silent for this long goes to another.
    job_lease_seconds: float = Field(20.0, gt=0)
    # What a team may keep of uploads that were never scored and are not nominated.
    max_spare_upload_bytes: int = Field(256 * 2**20, ge=0)
    # What is kept of the packages that submissions have added. The rest is installed anew.
    max_added_package_bytes: int = Field(8 * 2**30, ge=0)
    # For one step of one `gym:` environment. Building or resetting it may take 12 times as long.
    environment_step_seconds: float = Field(10.0, gt=0)
    # For each worker, which holds up to 250 environments.
    environment_memory_mb: int = Field(4096, ge=64)
    # For remote runs. By default, one for every 200 MiB of the machine's memory.
    max_environment_workers: int | None = Field(None, ge=1)

    # An OpenID Connect provider. Without an issuer, people sign in only with tokens.
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    # What is matched to the roster and the staff. An `email` must be verified.
    oidc_claim: str = "email"
    oidc_scopes: str = "openid email profile"
    # By default /sign-in/return at the address that the browser asked for.
    oidc_redirect_uri: str | None = None

    @model_validator(mode="after")
    def _check_prefix(self) -> Self:
        self.path_prefix = self.path_prefix.rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", self.path_prefix, re.ASCII):
            raise SpecError({"path_prefix": "must be a plain path, such as /rl"})
        if taken := re.match(f"/({_OWN_PATHS})(/|$)", self.path_prefix):
            raise SpecError({"path_prefix": f"cannot begin with /{taken[1]}, which pages use"})
        return self

    @model_validator(mode="after")
    def _check_provider(self) -> Self:
        self.oidc_issuer = self.oidc_issuer or None
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            missing = "oidc_client_id" if self.oidc_issuer else "oidc_issuer"
            raise SpecError({missing: "is missing; a provider needs an issuer and a client id"})
        url = urlsplit(self.oidc_issuer or "")
        on_loopback = url.scheme == "http" and url.hostname in ("127.0.0.1", "::1", "localhost")
        if self.oidc_issuer and not ((url.scheme == "https" and url.hostname) or on_loopback):
            raise SpecError({"oidc_issuer": "must be an address that starts with https://"})
        return self

    @property
    def environment_host(self) -> GuardedHost:
        limits = WorkerLimits(self.environment_step_seconds, self.environment_memory_mb)
        return server_host(self.home, self.allowed_modules, limits, self.hidden_from_agents)

    @property
    def plays_jobs(self) -> bool:
        return self.workers != 0 or bool(self.scheduler)

    @property
    def submissions(self) -> Path:
        return self.home / "submissions"

    def upload(self, submission_id: str) -> Path:
        return self.submissions.resolve() / f"{submission_id}.zip"

    @property
    def jobs(self) -> Path:
        return self.home / "jobs"

    @property
    def hidden_from_agents(self) -> tuple[Path, ...]:
        """The home, then what else must stay out of a sandbox even among the agents' libraries."""
        files = [f"{self.sqlite_file}{end}" for end in ("", "-wal", "-shm") if self.sqlite_file]
        # An organizer may have checked the competition here, and a wheel may be a private one.
        caches = user_cache(), download_cache()
        return tuple(path.resolve() for path in (self.home, *map(Path, files), *caches))

    @property
    def sqlite_file(self) -> Path | None:
        url = self.database
        return Path(url.database or "") if is_sqlite(url) else None

    @property
    def database(self) -> URL:
        if self.database_url:
            return read_url(self.database_url)
        # Never as text: SQLAlchemy 2.0 would end the home's name at a question mark.
        return URL.create("sqlite", database=str(self.home.resolve() / "blindtrial.db"))

    @property
    def admin_token_file(self) -> Path:
        return self.home / "admin-token"

    @property
    def action_logs(self) -> Path:
        return self.home / "actions"
