"""Requests wait here for the model, and all that came while it was busy are answered in one call."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import Request
from starlette.responses import Response

from jeva.serving.replies import nobody_listens

BATCH_BYTES = 2**18  # of bodies. A larger request goes alone, so that it delays no earlier one

Outcome = TypeVar("Outcome")


@dataclass(eq=False)
class _Job(Generic[Outcome]):
    request: Request
    body: bytes
    response: Outcome | Response | None = None


class BatchingQueue(Generic[Outcome]):
    """First come, first served. There is no timer, so a lone request waits for nothing."""

    def __init__(self, answer: Callable[[Sequence[bytes]], list[Outcome]]) -> None:
        self._answer = answer
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="jeva-model")
        self._turn = asyncio.Lock()
        self._jobs: list[_Job[Outcome]] = []

    async def submit(self, request: Request, body: bytes) -> Outcome | Response:
        job: _Job[Outcome] = _Job(request, body)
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
        batch: list[_Job[Outcome]] = []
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
