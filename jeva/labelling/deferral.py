"""A served cascade's second step: the teacher answers what the student is not sure of."""

import logging
import threading

from jeva.decisions import Content, Question, Record, Response, Tags, make_answer
from jeva.errors import JevaError
from jeva.evaluation.systems.base import from_wire
from jeva.evaluation.systems.wrappers import sureness
from jeva.labelling.teacher import Lesson, Teacher

logger = logging.getLogger(__name__)

MOST_WAITING = 16  # requests. Well under the server's queue, which a stalled teacher would fill


class Deferral:
    """It is thread-safe."""

    def __init__(self, teacher: Teacher, below: float) -> None:
        self._teacher, self._below = teacher, below
        self._turns = threading.BoundedSemaphore(MOST_WAITING)

    def doubted(self, record: Record, response: Response) -> list[str]:
        """The names of the questions to send on."""
        return [
            name
            for name, question in record.questions.items()
            if not isinstance(question, Tags)
            and sureness(question, from_wire(question, vars(response.answers[name]))) < self._below
        ]

    def improve(self, record: Record, response: Response) -> tuple[Response, int]:
        """With the number of answers that are now the teacher's. Where it fails, the student's stands."""
        answers = {}
        for name in self.doubted(record, response):
            lesson = self._ask(record.state, question := record.questions[name])
            if isinstance(lesson, Exception):
                logger.warning("The teacher did not answer, so the student's answer stands: %s", lesson)
            else:
                answers[name] = make_answer(
                    question, lesson.prediction.shares.tolist(), lesson.prediction.none or 0.0
                )
        return response.model_copy(update={"answers": response.answers | answers}), len(answers)

    def _ask(self, state: Content, question: Question) -> Lesson | Exception:
        if not self._turns.acquire(blocking=False):
            return JevaError(f"{MOST_WAITING} requests are waiting for it")
        try:
            return self._teacher.ask(state, question)
        except JevaError as error:
            return error
        finally:
            self._turns.release()
