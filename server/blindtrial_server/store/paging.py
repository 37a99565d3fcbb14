"""Long lists leave a page at a time, chosen by `offset` and `limit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

T = TypeVar("T")

MAX_LIMIT = 1000


@dataclass(frozen=True)
class Span:
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=MAX_LIMIT)] = 100


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int
    offset: int
    limit: int


def page_of(session: Session, query: Select[Any], span: Span, view: Callable[[Any], T]) -> Page[T]:
    """The query selects one kind of row, in an order without ties."""
    total = session.scalar(select(func.count()).select_from(query.order_by(None).subquery()))
    rows = session.scalars(query.offset(span.offset).limit(span.limit)).all()
    items = [view(row) for row in rows]
    return Page(items=items, total=total or 0, offset=span.offset, limit=span.limit)
