"""What `/metrics` shows."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from jeva.inference.model import Jeva

SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64)


class ServerMetrics(Collector):
    """It has a registry of its own, so that one process can hold several servers."""

    def __init__(self, model: Jeva, queued: Callable[[], int]) -> None:
        self._model = model
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "jeva_requests", "Requests for answers, by status.", ["status"], registry=registry
        )
        self.sent_on = Counter(
            "jeva_teacher_answers", "Answers that a cascade took from its teacher.", registry=registry
        )
        self.seconds = Histogram(
            "jeva_request_duration_seconds", "From arrival to response.", buckets=SECONDS, registry=registry
        )
        self.batch_size = Histogram(
            "jeva_batch_size", "Requests that were answered together.", buckets=BATCH_SIZES, registry=registry
        )
        Gauge("jeva_queued_requests", "Arriving, waiting or being answered.", registry=registry).set_function(
            queued
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """What the model counts for itself."""
        memory = self._model.memory
        yield CounterMetricFamily("jeva_option_memory_hits", "Options found in memory.", memory.hits)
        yield CounterMetricFamily("jeva_option_memory_misses", "Options that were not.", memory.misses)
        yield GaugeMetricFamily("jeva_option_memory_bytes", "What option memory holds.", memory.bytes)
        yield CounterMetricFamily(
            "jeva_truncated_texts", "Texts that were cut to fit.", self._model.truncated
        )
