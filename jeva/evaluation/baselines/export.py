"""A Jeva export."""

from collections.abc import Sequence

import torch

from jeva.decisions import Record
from jeva.errors import JevaError
from jeva.evaluation.baselines.pretrained import describe_hardware, placement
from jeva.evaluation.baselines.wire import QUESTION_NAME, from_wire
from jeva.evaluation.settings import EvalSettings
from jeva.evaluation.systems import Failed, Prediction, Reply, Request, System, Unsupported, digest
from jeva.inference.model import Jeva


class Export(System):
    """A `Jeva` model as a system."""

    batch_size = 256

    def __init__(self, model: Jeva, fingerprint: str, hardware: str) -> None:
        self.model, self.fingerprint, self.hardware = model, fingerprint, hardware
        self.trained_on, self.decoupled = model.trained_on, model.architecture == "decoupled"

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        try:
            return [*self._predict(requests)]
        except (Unsupported, Failed) as problem:
            if len(requests) == 1:
                return [problem.with_traceback(None)]
        middle = len(requests) // 2  # one request that cannot be answered must not cost the others theirs
        return self.answer(requests[:middle]) + self.answer(requests[middle:])

    def _predict(self, requests: Sequence[Request]) -> list[Prediction]:
        records = [Record(state, {QUESTION_NAME: question}) for state, question in requests]
        try:
            return [
                from_wire(request.question, vars(response.answers[QUESTION_NAME]))
                for request, response in zip(requests, self.model.predict(records), strict=True)
            ]
        except JevaError as error:
            raise Unsupported(str(error)) from None
        except torch.OutOfMemoryError:
            raise Failed("out of memory") from None

    def forget_options(self) -> None:
        self.model.memory.clear()

    def counters(self) -> dict[str, int]:
        encodings = {"encodings": self.model.memory.misses} if self.decoupled else {}
        return encodings | {"truncated": self.model.truncated}


def load(location: str, settings: EvalSettings) -> Export:
    model = Jeva.from_pretrained(
        location, device=settings.device, dtype=settings.dtype, truncate=settings.truncate
    )
    device, _ = placement(settings)
    hardware = describe_hardware(device, model.dtype)
    return Export(model, digest([model.fingerprint, device.type, settings.truncate]), hardware)
