"""Prometheus metrics, and the middleware that counts and logs requests."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blindtrial_server.api.streams import Streams
from blindtrial_server.errors import log
from blindtrial_server.usecases.runs import count_open_runs
from blindtrial_server.usecases.user import Context

# These succeed thousands of times a second, so only their refusals are logged.
_QUIET_ROUTES = ("step", "health")


class _State(Collector):
    """Reads what the server already keeps, so that stepping pays nothing for it."""

    def __init__(self, context: Context, streams: Streams) -> None:
        self._context, self._streams = context, streams

    def collect(self) -> Iterator[Metric]:
        tasks, streams = self._context.live_tasks, self._streams
        yield CounterMetricFamily("blindtrial_steps", "Numbered steps answered.", tasks.steps)
        yield CounterMetricFamily("blindtrial_faults", "Platform faults in stepping.", tasks.faults)
        yield GaugeMetricFamily("blindtrial_held_tasks", "Tasks in memory.", len(tasks.loaded))
        yield GaugeMetricFamily("blindtrial_held_bytes", "Their lanes' size.", tasks.loaded_bytes)
        yield GaugeMetricFamily("blindtrial_streams", "Open WebSockets.", len(streams.open))
        labels = ["stage", "play"]
        runs = GaugeMetricFamily("blindtrial_open_runs", "Runs not ended.", labels=labels)
        for stage, play, count in count_open_runs(self._context):
            runs.add_metric([stage, play], count)
        yield runs


def new_registry(context: Context, streams: Streams) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_State(context, streams))
    return registry


class Observe:
    """Names a request by its route, not its address, which may hold a sign-in code."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._requests = Counter(
            "blindtrial_requests", "HTTP requests.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "blindtrial_request_seconds", "Time to answer.", ["route"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "name", "none")
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        if status >= 400 or route not in _QUIET_ROUTES:
            named = scope.get("path_params", {})
            fields = {
                "method": scope["method"],
                "route": route,
                **{key: named[key] for key in ("slug", "id", "task") if key in named},
                "status": status,
                "milliseconds": round(1000 * seconds, 1),
            }
            log.info("request", extra={"fields": fields})
