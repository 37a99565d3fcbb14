"""What the rows of every table share: how values are kept, and how constraints are named."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import BaseModel
from sqlalchemy import DateTime, Dialect, Double, MetaData, String, TypeDecorator
from sqlalchemy.orm import DeclarativeBase

from blindtrial_eval.spec.stages import Stage

Status = Literal["open", "running", "finished", "failed"]
Role = Literal["organizer", "assistant"]
View = TypeVar("View", bound=BaseModel)


class Moment(TypeDecorator[datetime]):
    """An instant, kept as UTC without a zone because SQLite would drop the zone unread."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Row(DeclarativeBase):
    # Named constraints let a migration alter them on SQLite too.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        datetime: Moment,
        float: Double,
        Stage: String,
        Status: String,
        Role: String,
    }

    def view(self, model: type[View], /, **given: Any) -> View:
        """Each field of the model that is not `given` is the row's column of the same name."""
        copied = {name: getattr(self, name) for name in model.model_fields if name not in given}
        return model(**copied, **given)
