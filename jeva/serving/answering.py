"""From the bodies of a batch to their responses, all by one model."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from starlette.responses import Response

from jeva.decisions import Answer, Record
from jeva.decisions import Response as Answers
from jeva.errors import JevaError
from jeva.inference.failures import isolating_failures
from jeva.inference.model import Jeva
from jeva.serving.answers import with_likeliest
from jeva.serving.decision_log import DecisionLog
from jeva.serving.metrics import ServerMetrics
from jeva.serving.replies import ID_HEADER, explain, reply
from jeva.serving.requests import Asked, Limits, read_request
from jeva.serving.tool_search import as_routing, as_search

logger = logging.getLogger(__name__)


class SecondStep(Protocol):
    """A cascade's second step."""

    seconds: float  # that a request may wait for it

    def doubted(self, record: Record, response: Answers | None) -> list[str]: ...

    def answers(
        self, record: Record, names: Sequence[str], is_wanted: Callable[[], bool]
    ) -> Iterator[tuple[str, Answer]]: ...


class Doubted(NamedTuple):
    """It leaves the model's thread before the teacher is asked, so that it holds up no other request."""

    model: Jeva
    asked: Asked
    names: list[str]
    own: Answers | JevaError


class Answering:
    """Any thread may replace `model`. A batch reads it once."""

    def __init__(
        self,
        model: Jeva,
        limits: Limits,
        metrics: ServerMetrics,
        deferral: SecondStep | None,
        log: DecisionLog | None,
    ) -> None:
        self.model = model
        self._limits, self._metrics, self._deferral, self._log = limits, metrics, deferral, log
        self._log_fails = False

    def batch(self, bodies: Sequence[bytes]) -> list[Response | Doubted]:
        model = self.model
        self._metrics.batch_size.observe(len(bodies))
        read = [self._read(model, body) for body in bodies]
        records = [one.record for one in read if isinstance(one, Asked)]
        if self._deferral:  # which judges an answer by all its probabilities
            records = [replace(record, top_k=None) for record in records]
        outcomes = iter(isolating_failures(partial(_predict, model), records, _as_fault))
        return [self._settle(model, one, next(outcomes)) if isinstance(one, Asked) else one for one in read]

    def with_teachers(self, doubted: Doubted, taught: Mapping[str, Answer]) -> Response:
        model, asked, names, own = doubted
        if isinstance(own, JevaError):
            if len(taught) < len(names):
                return explain(own)
            own = Answers(model=model.name, answers={})
        self._metrics.sent_on.inc(len(taught))
        response = self._send(model, asked, own.model_copy(update={"answers": {**own.answers, **taught}}))
        response.headers["x-jeva-teacher-answers"] = str(len(taught))
        return response

    def _read(self, model: Jeva, body: bytes) -> Asked | Response:
        try:
            asked = read_request(body, self._limits, model.questions)
            if not (model.reads_question or asked.remembered) and (routing := as_routing(asked.record)):
                return asked._replace(record=routing, is_tool_search=True)
            return asked
        except Exception as error:
            return explain(error)

    def _settle(self, model: Jeva, asked: Asked, own: Answers | JevaError | Response) -> Response | Doubted:
        if isinstance(own, Response):
            return own
        try:
            given = own if isinstance(own, Answers) else None
            if names := self._deferral and self._deferral.doubted(asked.record, given):
                return Doubted(model, asked, names, own)
            return explain(own) if isinstance(own, JevaError) else self._send(model, asked, own)
        except Exception as error:
            return explain(error)

    def _send(self, model: Jeva, asked: Asked, own: Answers) -> Response:
        if self._deferral and (top_k := asked.record.top_k):
            own.answers |= {
                name: with_likeliest(answer, asked.record.questions[name], top_k)
                for name, answer in own.answers.items()
                if answer.type == "choice"
            }
        sent = as_search(own) if asked.is_tool_search else own
        response = reply(sent.model_dump())
        if asked.remembered:
            response.headers["x-jeva-catalogue"] = model.catalogue_fingerprint or ""
        self._metrics.count_answers(sent.answers, asked.remembered)
        if self._log:
            try:
                response.headers[ID_HEADER] = self._log.add_decision(model, asked, own.answers)
                self._log_fails = False
            except OSError as error:  # a full disk must not stop the agent
                if not self._log_fails:
                    logger.error("Answers go unlogged until the decision log can be written: %s", error)
                self._log_fails = True
                self._metrics.unlogged.inc()
        return response


def _predict(model: Jeva, records: Sequence[Record]) -> list[Answers | JevaError | Response]:
    cut_before = model.truncated
    answers: list[Answers | JevaError | Response] = list(model.predict(records))
    if cut := model.truncated - cut_before:
        logger.warning("%d texts were truncated.", cut)
    return answers


def _as_fault(error: Exception) -> Answers | JevaError | Response:
    """The model's refusal is kept, since a teacher may yet answer."""
    return error.with_traceback(None) if isinstance(error, JevaError) else explain(error)
