"""A Jeva export."""

from collections.abc import Sequence

from jeva.artifacts.opening import open_model
from jeva.decisions import Choice, Question, Record, Tags
from jeva.errors import JevaError
from jeva.inference.failures import is_out_of_memory, isolating_failures
from jeva.inference.model import Jeva, load_runtime
from jeva.inference.runtime import Runtime
from jeva.systems.base import (
    QUESTION_NAME,
    Failed,
    Reply,
    Request,
    System,
    Unanswered,
    Unsupported,
    digest,
    from_wire,
)
from jeva.systems.settings import SystemSettings


class Export(System):
    """A `Jeva` model as a system."""

    batch_size, answers_tags = 256, True

    def __init__(self, model: Jeva, fingerprint: str, hardware: str) -> None:
        self.model, self.fingerprint, self.hardware = model, fingerprint, hardware
        self.trained_on, self.decoupled = model.trained_on, model.architecture == "decoupled"

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        return isolating_failures(self._predict, requests, _unanswered)

    def _predict(self, requests: Sequence[Request]) -> list[Reply]:
        asked = {id(question): self._as_read(question) for _, question in requests}
        records = [Record(state, {QUESTION_NAME: asked[id(question)]}) for state, question in requests]
        return [
            from_wire(request.question, vars(response.answers[QUESTION_NAME]))
            for request, response in zip(requests, self.model.predict(records), strict=True)
        ]

    def _as_read(self, question: Question) -> Question:
        """A single-question model is graded on any Choice by its options alone, as an embedding is."""
        is_unread = isinstance(question, Choice | Tags) and not self.model.reads_question
        return question.model_copy(update={"instructions": None}) if is_unread else question

    def forget_options(self) -> None:
        self.model.memory.clear()

    def counters(self) -> dict[str, int]:
        encodings = {"encodings": self.model.memory.misses} if self.decoupled else {}
        return encodings | {"truncated": self.model.truncated}


def _unanswered(error: Exception) -> Reply:
    if isinstance(error, Unanswered):
        return error.with_traceback(None)
    if isinstance(error, JevaError):
        return Unsupported(str(error))
    if is_out_of_memory(error):
        return Failed("out of memory")
    raise error


def _truncation(runtime: Runtime) -> int | bool:
    """Predictions that were saved when a window was all that it read must not be reused."""
    limit = runtime.tokenize.limits["state"]
    return limit == runtime.tokenize.widths["state"] or limit


def load(location: str, settings: SystemSettings, *, second_look: bool = True) -> Export:
    saved = open_model(location)
    runtime = load_runtime(saved, settings.device, settings.dtype)
    model = Jeva(runtime, saved.metadata, truncate=settings.truncate, second_look=second_look)
    fingerprint = digest([model.fingerprint, runtime.device_type, settings.truncate and _truncation(runtime)])
    return Export(model, fingerprint, runtime.describe_hardware())


def load_first_pass(location: str, settings: SystemSettings) -> Export:
    return load(location, settings, second_look=False)
