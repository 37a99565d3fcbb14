"""Long lists leave a page at a time, chosen by `offset` and `limit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

T = TypeVar("T")

MAX_LIMIT = 1000


@dataclass(frozen=True)
class Span:
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 100


# An endpoint takes this to be given `offset` and `limit` from its query.
Paged = Annotated[Span, Depends()]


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
