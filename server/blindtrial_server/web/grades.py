"""The page of grades: a student's own, or the class's with its gradebooks for an organizer."""

from fastapi import Response

from blindtrial_eval.spec.stages import SCORED_STAGES, Stage
from blindtrial_server.store.paging import Span
from blindtrial_server.usecases.competitions import get_competition
from blindtrial_server.usecases.grades import list_grades
from blindtrial_server.web.page_request import Paged, SignedIn, page_router

router = page_router()

_ROWS = 100


@router.get("/competitions/{slug}/grades")
def grades_page(slug: str, request: SignedIn, span: Paged) -> Response:
    user = request.user
    about = get_competition(user, slug)
    # A class is shown one stage: its forecast until there are grades.
    current: Stage = "validation" if about.sealed else "test"
    stages = (current,) if user.staff else SCORED_STAGES[::-1]
    shown = Span(span.offset, _ROWS) if user.staff else Span()
    grades = {stage: list_grades(user, slug, stage, shown) for stage in stages}
    return request.show("grades", about=about, grades=grades)
