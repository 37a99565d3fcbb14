"""What several use cases return: stored rows as their callers may see them."""

from typing import Any, TypeVar

from pydantic import BaseModel

from blindtrial_server.store.tables import Row

View = TypeVar("View", bound=BaseModel)


def from_row(model: type[View], row: Row, /, **given: Any) -> View:
    """Each field of the model that is not `given` is the row's column of the same name."""
    copied = {name: getattr(row, name) for name in model.model_fields if name not in given}
    return model(**copied, **given)
