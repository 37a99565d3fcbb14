from fastapi import APIRouter

from blindtrial_server.api.parameters import Anyone
from blindtrial_server.usecases import series

router = APIRouter(prefix="/series", tags=["competitions"])


@router.get("/{name}")
def get_series(name: str, user: Anyone) -> series.SeriesView:
    """Each competition of a series with its deadline and state, and the calling team's standing."""
    return series.get_series(user, name)
