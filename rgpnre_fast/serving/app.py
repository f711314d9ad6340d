"""The server's routes."""

from __future__ import annotations

import asyncio
import io
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import msgspec
import prometheus_client
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ..errors import InputError
from ..formats.json_numbers import json_line
from ..formats.native import to_json
from ..formats.page import HtmlWriter
from ..formats.rendering import render
from ..records import Record
from .access import Access
from .bodies import Limits, read_extraction
from .metrics import Metrics
from .openapi import Info, Relation, description
from .scheduler import Scheduler

logger = logging.getLogger(__name__)

# The status that nginx logs for a client that has gone.
_GONE = 499
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Service:
    """The handlers, and `app`, which routes to them."""

    def __init__(self, scheduler: Scheduler, model: str, access: Access, limits: Limits) -> None:
        self._scheduler, self._access, self._limits = scheduler, access, limits
        self._extractor = extractor = scheduler.extractor
        self._metrics, self._accepted = Metrics(), 0
        self._metrics.accepted.set_function(lambda: self._accepted)
        self._info = Info(
            version=version("rgpnre-fast"),
            model=model,
            device=extractor.device,
            precision=extractor.precision,
            threshold=extractor.threshold,
            schema=[Relation(*relation) for relation in extractor.schema],
            limits=limits,
        )
        self.app = Starlette(
            routes=[
                Route("/extract", self.extract, methods=["POST"]),
                Route("/page", self.page, methods=["POST"]),
                Route("/health", self.health),
                Route("/info", self.info),
                Route("/metrics", self.metrics),
                Route("/openapi.json", self.openapi),
                Route("/", self.form),
            ],
            exception_handlers={HTTPException: _handle_refusal},  # type: ignore[dict-item]
        )

    async def extract(self, request: Request) -> Response:
        async def as_json(results: list[Record]) -> Response:
            return _json({"results": list(map(to_json, results))})

        return await self._answer(request, as_json)

    async def page(self, request: Request) -> Response:
        def as_page(results: list[Record]) -> Response:
            page = io.StringIO()
            HtmlWriter().write(results, [page], self._extractor.schema)
            return HTMLResponse(page.getvalue(), headers=_HEADERS)

        return await self._answer(request, lambda results: run_in_threadpool(as_page, results))

    async def health(self, request: Request) -> Response:
        return _json({"status": "ok"})

    async def info(self, request: Request) -> Response:
        self._access.check(request.headers)
        return _json(msgspec.to_builtins(self._info))

    async def metrics(self, request: Request) -> Response:
        self._access.check(request.headers)
        content = prometheus_client.generate_latest(self._metrics.registry)
        return Response(content, media_type="text/plain; version=0.0.4", headers=_HEADERS)

    async def openapi(self, request: Request) -> Response:
        return _json(description(self._info.version, needs_key=bool(self._access.key)))

    async def form(self, request: Request) -> Response:
        page = io.StringIO()
        render("form.html", page, needs_key=bool(self._access.key))
        return HTMLResponse(page.getvalue(), headers=_HEADERS | {"X-Frame-Options": "DENY"})

    async def _answer(
        self, request: Request, present: Callable[[list[Record]], Awaitable[Response]]
    ) -> Response:
        try:
            self._access.check(request.headers)
            if self._accepted >= self._limits.max_requests:
                message = f"the queue is full at --max-requests, {self._limits.max_requests:,}: try again"
                raise HTTPException(429, message, {"Retry-After": "1"})
            self._accepted += 1
            try:
                response = await present(await self._predict(request))
            finally:
                self._accepted -= 1
        except HTTPException as refusal:
            response = _refusal(refusal)
        except ClientDisconnect:
            response = Response(status_code=_GONE)
        except InputError as error:
            response = _json({"error": str(error)}, 422)
        except Exception as error:
            # An exception's message may quote the text, so only its type and its lines are logged.
            lines = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"a request failed with {type(error).__name__}:\n{lines}")
            response = _json({"error": f"the server failed with {type(error).__name__}: see its log"}, 500)
        self._metrics.requests.labels(response.status_code).inc()
        return response

    async def _predict(self, request: Request) -> list[Record]:
        began = time.perf_counter()
        asked = await read_extraction(request, self._limits, self._extractor.threshold)
        answer = asyncio.wrap_future(
            self._scheduler.submit(asked.texts, threshold=asked.threshold, entities=asked.entities)
        )
        # After the body, the only thing left to receive is that the client has gone.
        gone = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        finally:
            answer.cancel()
            gone.cancel()
        if answer.cancelled():
            raise ClientDisconnect
        results, metrics = answer.result(), self._metrics
        metrics.seconds.observe(time.perf_counter() - began)
        metrics.texts.inc(len(results))
        metrics.characters.inc(sum(map(len, asked.texts)))
        metrics.triples.inc(sum(len(result.triples) for result in results))
        return results


def _json(content: Any, status: int = 200) -> Response:
    return Response(json_line(content), status, _HEADERS, "application/json")


def _refusal(refusal: HTTPException) -> Response:
    response = _json({"error": refusal.detail}, refusal.status_code)
    response.headers.update(refusal.headers or {})
    return response


async def _handle_refusal(request: Request, refusal: HTTPException) -> Response:
    return _refusal(refusal)
