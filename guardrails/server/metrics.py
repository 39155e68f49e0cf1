"""The guard's metrics, as Prometheus text."""

import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from starlette.responses import Response

from guardrails.engine.background import in_thread
from guardrails.engine.metrics import BUCKET_SECONDS, DURATION_DESCRIPTION, ERRORS_DESCRIPTION, GAUGES, Metrics
from guardrails.server.messages import HttpError
from guardrails.server.request import Request

_BOUNDS = [*map(str, BUCKET_SECONDS), "+Inf"]


class _PrometheusMetrics(Metrics):
    """Counts in plain numbers, since an OpenTelemetry histogram costs more than a decision does.

    The names are those that OpenTelemetry's Prometheus exporter gives to the library's metrics.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._errors: Counter[tuple[tuple[str, Any], ...]] = Counter()
        self._durations: defaultdict[tuple[str, str], list[float]] = defaultdict(lambda: [0] * (len(_BOUNDS) + 1))
        """By hook and effect: the count in each bucket, and then the sum of the seconds."""
        super().__init__()

    def count_error(self, kind: str, count: int = 1, labels: dict[str, Any] | None = None) -> None:
        with self._lock:
            self._errors[("error.type", kind), *(labels or {}).items()] += count

    def add_duration(self, hook: str, effect: str, seconds: float) -> None:
        with self._lock:
            figures = self._durations[hook, effect]
            figures[bisect_left(BUCKET_SECONDS, seconds)] += 1
            figures[-1] += seconds

    def collect(self) -> Iterator[Metric]:
        labels = ["guardrails_hook", "guardrails_effect"]
        durations = HistogramMetricFamily("guardrails_decision_duration_seconds", DURATION_DESCRIPTION, labels=labels)
        errors = CounterMetricFamily("guardrails_errors", ERRORS_DESCRIPTION)
        with self._lock:
            for values, (*counts, seconds) in self._durations.items():
                durations.add_metric(values, list(zip(_BOUNDS, accumulate(counts), strict=True)), seconds)
            for pairs, count in self._errors.items():
                errors.add_sample("guardrails_errors_total", _labels(dict(pairs)), count)
        yield from (durations, errors)
        for name, unit, description, read in GAUGES:
            gauge = GaugeMetricFamily(name.replace(".", "_"), description, unit="seconds" if unit == "s" else "")
            for value, attributes in self.readings(read):
                gauge.add_sample(gauge.name, _labels(attributes), value)
            yield gauge


def _labels(attributes: dict[str, Any]) -> dict[str, str]:
    texts = {name: str(value).lower() if type(value) is bool else str(value) for name, value in attributes.items()}
    return {name.replace(".", "_"): text for name, text in texts.items()}


def new_provider() -> tuple[Metrics, CollectorRegistry]:
    """The `metrics` for `Guard.load`, and the registry in which they appear."""
    metrics, registry = _PrometheusMetrics(), CollectorRegistry()
    registry.register(metrics)
    return metrics, registry


async def scrape(request: Request) -> Response:
    """This worker's metrics, as Prometheus text."""
    if request.service.metrics is None:
        raise HttpError(404, "metrics are switched off")
    return Response(await in_thread(generate_latest, request.service.metrics), media_type=CONTENT_TYPE_LATEST)
