"""The REST API's reference, drawn from its OpenAPI schema so that no other host is needed."""

from collections import defaultdict
from typing import Any

from fastapi import Response

from blindtrial_server.web.visits import AnyVisit, page_router

router = page_router()


@router.get("/docs")
def reference(visit: AnyVisit) -> Response:
    schema = visit.request.app.openapi()
    groups = defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            groups[operation.get("tags", ["other"])[0]].append((method.upper(), path, operation))
    models: dict[str, Any] = schema["components"]["schemas"]
    return visit.show("reference", groups=groups, models=models, info=schema["info"])
