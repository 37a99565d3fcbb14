"""What the operator can set: by a flag of `serve`, or as BLINDTRIAL_<NAME> in the environment."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BLINDTRIAL_")

    home: Path = Path("blindtrial-home")
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    database_url: str | None = None
    allowed_modules: tuple[str, ...] = ()

    # How long to wait for a locked database before answering 503.
    database_wait_seconds: float = Field(5.0, gt=0)
    # Lanes that have not been stepped for this long leave memory.
    hold_seconds: float = Field(60.0, gt=0)
    # Past this, those that were stepped longest ago leave it sooner.
    max_held_bytes: int = Field(2**30, ge=0)
    requests_per_second: float = Field(100.0, gt=0)
    max_open_practice_runs: int = Field(64, ge=1)
    max_action_log_bytes: int = Field(256 * 2**20, ge=0)

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.home.resolve() / 'blindtrial.db'}"

    @property
    def admin_token_file(self) -> Path:
        return self.home / "admin-token"

    @property
    def action_logs(self) -> Path:
        return self.home / "actions"
