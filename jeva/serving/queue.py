"""Requests wait here for the model, and all that came while it was busy are answered in one call."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

BATCH_BYTES = 2**18  # of bodies. A larger request goes alone, so that it delays no earlier one


@dataclass(eq=False)
class _Job:
    request: Request
    body: bytes
    response: Response | None = None


class BatchingQueue:
    """First come, first served. There is no timer, so a lone request waits for nothing."""

    def __init__(self, answer: Callable[[Sequence[bytes]], list[Response]]) -> None:
        self._answer = answer
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="jeva-model")
        self._turn = asyncio.Lock()
        self._jobs: list[_Job] = []

    async def submit(self, request: Request, body: bytes) -> Response:
        job = _Job(request, body)
        self._jobs.append(job)
        try:
            async with self._turn:
                if job.response is None:  # else it rode in an earlier request's batch
                    await self._answer_batch()
        finally:
            self._jobs.remove(job)
        assert job.response is not None
        return job.response

    async def _answer_batch(self) -> None:
        batch: list[_Job] = []
        size = 0
        for job in self._jobs.copy():
            if batch and size + len(job.body) > BATCH_BYTES:
                break
            if job.response is None and await job.request.is_disconnected():
                job.response = nobody_listens()
            if job.response is None:
                batch.append(job)
                size += len(job.body)
        if batch:
            responses = await asyncio.wrap_future(
                self._worker.submit(self._answer, [job.body for job in batch])
            )
            for job, response in zip(batch, responses, strict=True):
                job.response = response


def nobody_listens() -> Response:
    """The status by which proxies count a client that left."""
    return Response(status_code=499)
