"""The System One endpoint. One thread runs the model, and requests queue for it."""

import asyncio
import hmac
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

import uvicorn
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from jeva.decisions import Answer
from jeva.errors import JevaError
from jeva.inference.model import Jeva
from jeva.serving.answering import Answering, Doubted, SecondStep
from jeva.serving.decision_log import DecisionLog
from jeva.serving.metrics import ServerMetrics
from jeva.serving.queue import BatchingQueue
from jeva.serving.replies import explain, nobody_listens, refuse, reply, request_id
from jeva.serving.requests import NO_IMAGES, Limits, Refusal, check_body_size, read_feedback, unpack
from jeva.serving.watch import ExportWatch, ready

logger = logging.getLogger(__name__)

KEY_VARIABLE = "JEVA_API_KEY"
KEEP_ALIVE_SECONDS = 60  # longer than the official client keeps an idle connection
ROUTES = "POST /v1/systemone, POST /v1/feedback, GET /v1/models, GET /health and GET /metrics"


class Routes:
    """The server's handlers, and the queue that they share."""

    def __init__(
        self,
        model: Jeva,
        key: str | None,
        limits: Limits,
        deferral: SecondStep | None,
        log: DecisionLog | None,
        watch: ExportWatch | None,
    ) -> None:
        self._key, self._limits, self._deferral, self._log, self._watch = key, limits, deferral, log, watch
        self._askers = ThreadPoolExecutor(limits.queue, thread_name_prefix="jeva-teacher")
        self._started, self._queued = date.today().isoformat(), 0
        self._metrics: ServerMetrics = ServerMetrics(
            lambda: self._answering.model, lambda: self._queued, lambda: bool(watch and watch.is_behind)
        )
        self._answering: Answering = Answering(model, limits, self._metrics, deferral, log)
        self._queue = BatchingQueue(self._answering.batch)
        # Unpacking can take seconds. One thread, because each would keep the memory of its largest body.
        self._unpacker = ThreadPoolExecutor(1, thread_name_prefix="jeva-unpack")

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        following = asyncio.create_task(self._follow_export())
        yield
        following.cancel()

    async def _follow_export(self) -> None:
        while watch := self._watch:
            await asyncio.sleep(watch.seconds)
            if successor := await asyncio.to_thread(watch.successor, self._answering.model):
                self._answering.model = successor

    async def health(self, request: Request) -> Response:
        return reply({"status": "ok", "queued": self._queued})

    async def models(self, request: Request) -> Response:
        self._check_key(request)
        model = self._answering.model
        card = {"name": model.name, "description": "A Jeva model", "release_date": self._started}
        marks = {"fingerprint": model.fingerprint, "catalogue": model.catalogue_fingerprint}
        return reply({"models": [card | marks]})

    async def metrics(self, request: Request) -> Response:
        self._check_key(request)
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return Response(
            encode(self._metrics.registry), headers={"Content-Type": content_type, **request_id()}
        )

    async def system_one(self, request: Request) -> Response:
        with self._metrics.seconds.time():
            try:
                response = await self._answer(request)
            except Refusal as refusal:
                response = refuse(refusal)
            except ClientDisconnect:
                response = nobody_listens()
        self._metrics.requests.labels(response.status_code).inc()
        return response

    async def feedback(self, request: Request) -> Response:
        async with self._queued_body(request) as body:
            if not self._log:
                message = "This server keeps no decision log. Start it with --decision-log FILE."
                raise Refusal(404, "not_found_error", message)
            return await asyncio.to_thread(self._take_feedback, self._log, body)

    def _take_feedback(self, log: DecisionLog, body: bytes) -> Response:
        try:
            record, decision = log.add_feedback(*read_feedback(body))
        except OSError as error:
            logger.error("Cannot write feedback to the decision log: %s", error)
            message = (
                "The decision log cannot be written, so this feedback was not kept. Send it again later."
            )
            raise Refusal(503, "server_error", message) from None
        self._metrics.count_feedback(record, decision)
        return reply({"request_id": decision.id})

    async def _answer(self, request: Request) -> Response:
        async with self._queued_body(request) as body:
            outcome = await self._queue.submit(request, body)
            if not isinstance(outcome, Doubted):
                return outcome
            assert self._deferral
            return await self._send_on(request, outcome, self._deferral)

    @asynccontextmanager
    async def _queued_body(self, request: Request) -> AsyncIterator[bytes]:
        self._check_key(request)
        if request.headers.get("Content-Type", "").lower().startswith("multipart/"):
            raise Refusal(422, "unsupported", NO_IMAGES, "assets")
        if self._queued >= self._limits.queue:
            raise Refusal(429, "rate_limit_error", "The queue is full. Try again shortly.")
        self._queued += 1  # before the body is read, so that the queue bounds memory too
        try:
            body = await self._receive(request)
            if encoding := request.headers.get("Content-Encoding"):
                body = await asyncio.wrap_future(self._unpacker.submit(unpack, body, encoding, self._limits))
            yield body
        finally:
            self._queued -= 1

    async def _send_on(self, request: Request, doubted: Doubted, deferral: SecondStep) -> Response:
        """The teacher is asked until its deadline, or until the client leaves."""
        found: list[tuple[str, Answer]] = []
        is_over = threading.Event()

        def ask() -> None:
            record = doubted.asked.record
            for answer in deferral.answers(record, doubted.names, lambda: not is_over.is_set()):
                found.append(answer)  # one by one, so that those before the deadline count

        leaving = asyncio.ensure_future(request.receive())  # after the body, only that message can come
        asking = asyncio.wrap_future(self._askers.submit(ask))
        waited: list[asyncio.Future[Any]] = [leaving, asking]
        try:
            done, _ = await asyncio.wait(
                waited, timeout=deferral.seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            is_over.set()
            leaving.cancel()
        if leaving in done:
            return nobody_listens()
        if done:
            asking.result()
        else:
            logger.warning("The teacher did not answer within %g seconds.", deferral.seconds)
        return await asyncio.to_thread(self._answering.with_teachers, doubted, dict(found.copy()))

    def _check_key(self, request: Request) -> None:
        if self._key is None:
            return
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._key.encode()):
            raise Refusal(401, "authentication_error", "Send this server's key as Authorization: Bearer KEY.")

    async def _receive(self, request: Request) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(self._limits.body_seconds):
                async for chunk in request.stream():
                    check_body_size(len(body) + len(chunk), self._limits)
                    body += chunk
        except TimeoutError:
            message = f"The body did not arrive within {self._limits.body_seconds:g} seconds."
            raise Refusal(408, "timeout_error", message) from None
        return bytes(body)


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = refuse(
            Refusal(error.status_code, "route_error", f"{error.detail}. The routes are {ROUTES}.")
        )
        response.headers.update(error.headers or {})
        return response
    return nobody_listens() if isinstance(error, ClientDisconnect) else explain(error)


def build_server(
    model: Jeva,
    key: str | None,
    limits: Limits,
    deferral: SecondStep | None = None,
    log: DecisionLog | None = None,
    watch: ExportWatch | None = None,
) -> uvicorn.Server:
    """Start it with `.run([listener])`."""
    routes = Routes(ready(model), key, limits, deferral, log, watch)
    handlers: dict[Any, Any] = dict.fromkeys([Refusal, HTTPException, ClientDisconnect, Exception], _on_error)
    app = Starlette(
        routes=[
            Route("/health", routes.health),
            Route("/metrics", routes.metrics),
            Route("/v1/feedback", routes.feedback, methods=["POST"]),
            Route("/v1/models", routes.models),
            Route("/v1/systemone", routes.system_one, methods=["POST"]),
        ],
        exception_handlers=handlers,
        lifespan=routes.lifespan,
    )
    app.router.redirect_slashes = False
    return uvicorn.Server(
        uvicorn.Config(app, log_config=None, ws="none", lifespan="on", timeout_keep_alive=KEEP_ALIVE_SECONDS)
    )


def key_from_environment() -> str | None:
    key = os.environ.get(KEY_VARIABLE)
    if key is not None and not (key and key.isascii() and key.isprintable() and " " not in key):
        raise JevaError(f"{KEY_VARIABLE} must be printable ASCII with no spaces, and not empty. Or unset it.")
    return key


def listen(host: str, port: int, *, loopback_only: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        *_, address = socket.getaddrinfo(host or None, port, family, flags=socket.AI_PASSIVE)[0]
        if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise JevaError(
                f"Anyone who can reach {address[0]} could use the model. Set {KEY_VARIABLE} to require a "
                "key, or pass --allow-anyone."
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise JevaError(f"Cannot listen on {host}, port {port}: {error}. Change --port or --host.") from None
    # asyncio sets this only on sockets of its own making. Without it each reply waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
