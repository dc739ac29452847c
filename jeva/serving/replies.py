"""Responses in the protocol's shape, each with an id of its own."""

import json
import logging
import traceback
import uuid
from typing import Any

from starlette.responses import Response

from jeva.errors import JevaError
from jeva.inference.failures import is_out_of_memory
from jeva.serving.requests import Refusal, refusal_of

logger = logging.getLogger(__name__)

ID_HEADER = "x-typesafe-request-id"
HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def request_id() -> dict[str, str]:
    return {ID_HEADER: uuid.uuid4().hex}


def reply(content: Any, status: int = 200) -> Response:
    headers = request_id() | HEADERS_BY_STATUS.get(status, {})
    # Escaped to ASCII, because an error may quote half of a surrogate pair.
    return Response(json.dumps(content, allow_nan=False), status, headers, "application/json")


def refuse(refusal: Refusal) -> Response:
    return reply({"detail": refusal.detail}, refusal.status)


def explain(error: Exception) -> Response:
    """The response to one request that failed."""
    if isinstance(error, Refusal):
        return refuse(error)
    if isinstance(error, JevaError):
        return refuse(refusal_of(error))
    if is_out_of_memory(error):
        return refuse(
            Refusal(400, "limit_error", "The request does not fit in the device's memory. Split it.")
        )
    logger.error("A request failed: %s", "".join(traceback.format_exception(error)))
    return refuse(Refusal(500, "server_error", "The server failed. Its log has the reason."))


def nobody_listens() -> Response:
    """The status by which proxies count a client that left."""
    return Response(status_code=499)
