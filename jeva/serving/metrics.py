"""What `/metrics` shows."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from jeva.data.formats.decision_log import DecisionLine
from jeva.decisions import Answer, Choice, ChoiceAnswer, Record, ScoreAnswer
from jeva.decisions.gold import right_outcomes
from jeva.inference.model import Jeva

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)
CONFIDENCES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class ServerMetrics(Collector):
    """It has a registry of its own, so that one process can hold several servers.

    Only the model's own questions are named. Clients could make any number of series with theirs.
    """

    def __init__(
        self, model: Callable[[], Jeva], queued: Callable[[], int], is_behind: Callable[[], bool]
    ) -> None:
        self._model = model
        self.registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"jeva_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"jeva_{name}", meaning, labels, buckets=buckets, registry=registry)

        def gauge(name: str, meaning: str, read: Callable[[], float]) -> None:
            Gauge(f"jeva_{name}", meaning, registry=registry).set_function(read)

        self.requests = counter("requests", "Requests for answers, by status.", "status")
        self.sent_on = counter("teacher_answers", "Answers that a cascade took from its teacher.")
        self.unlogged = counter("unlogged_decisions", "Answered while the log could not be written.")
        self.seconds = histogram("request_duration_seconds", "From arrival to response.", SECONDS)
        self.batch_size = histogram("batch_size", "Requests that were answered together.", BATCH_SIZES)
        self._nullable = counter("nullable_answers", "Answers to Choices that allow none.", "question")
        self._none = counter("none_answers", "Those that were none.", "question")
        self._confidence = histogram("confidence", "Of Choices and Scores.", CONFIDENCES, "question")
        self._feedback = counter("feedback", "On Choices, by whether they were right.", "question", "right")
        gauge("queued_requests", "Arriving, waiting or being answered.", queued)
        gauge("model_behind", "1 while the model's folder has a change that cannot be loaded.", is_behind)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_answers(self, answers: Mapping[str, Answer], remembered: bool) -> None:
        for name, answer in answers.items():
            question = name if remembered else ""
            if isinstance(answer, ChoiceAnswer | ScoreAnswer):
                self._confidence.labels(question).observe(answer.confidence)
            if isinstance(answer, ChoiceAnswer) and answer.null_probability is not None:
                self._nullable.labels(question).inc()
                self._none.labels(question).inc(answer.choice is None)

    def count_feedback(self, record: Record, decision: DecisionLine) -> None:
        for name, gold in record.gold.items():
            if isinstance(question := record.questions[name], Choice):
                is_right = decision.answers[name]["choice"] in right_outcomes(gold, question)
                self._feedback.labels(name if decision.remembered else "", str(is_right).lower()).inc()

    def collect(self) -> Iterator[Metric]:
        """What the model counts for itself."""
        memory = (model := self._model()).memory
        marks = {"fingerprint": model.fingerprint, "catalogue": model.catalogue_fingerprint or ""}
        yield InfoMetricFamily("jeva_model", "The model that is answering.", marks)
        yield CounterMetricFamily("jeva_option_memory_hits", "Options found in memory.", memory.hits)
        yield CounterMetricFamily("jeva_option_memory_misses", "Options that were not.", memory.misses)
        yield GaugeMetricFamily("jeva_option_memory_bytes", "What option memory holds.", memory.bytes)
        yield CounterMetricFamily("jeva_truncated_texts", "Texts that were cut to fit.", model.truncated)
