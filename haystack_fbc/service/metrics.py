"""Counting and timing requests, for Prometheus and for the access log."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ROUTES = frozenset("/ /related /match /search /timeline /documents /links /health /metrics /openapi.json".split())
_METHODS = frozenset(["GET", "HEAD", "POST", "OPTIONS"])
_SECONDS = (0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, waiting: Callable[[], int], access_log: IO[str] | None = None) -> None:
        self._access_log, self._registry = access_log, CollectorRegistry()
        own: dict[str, Any] = {"namespace": "haystack_fbc", "registry": self._registry}
        self._requests = Counter("requests", "Requests that were answered.", ["route", "method", "status"], **own)
        self._seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **own)
        self._documents = Gauge("documents", "Documents in the index.", **own)
        Gauge("queue_length", "Requests that are running or waiting.", **own).set_function(waiting)
        ProcessCollector(registry=self._registry)

    def text(self, documents: float) -> bytes:
        self._documents.set(documents)
        return generate_latest(self._registry)

    def count(self, scope: Scope, status: int, seconds: float) -> None:
        """Count and log a request. A caller chooses the path, so only our own routes' names are kept."""
        route = scope["path"] if scope["path"] in _ROUTES else "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._requests.labels(route, method, status).inc()
        self._seconds.labels(route).observe(seconds)
        if self._access_log:
            client, moment = (scope.get("client") or [None])[0], datetime.now(UTC).isoformat(timespec="milliseconds")
            line = {"time": moment, "client": client, "method": method, "route": route, "status": status}
            # A full disk must not fail the request.
            with suppress(OSError):
                print(json.dumps(line | {"seconds": round(seconds, 4)}), file=self._access_log, flush=True)


class MetricsMiddleware:
    """Counts and times each request, up to the start of its response."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.count(scope, message["status"], time.monotonic() - start)
            await send(message)

        await self._app(scope, receive, counting)
