"""The guard's OpenTelemetry metrics, as Prometheus text."""

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.responses import Response

from guardrails.engine.background import in_thread
from guardrails.server.messages import HttpError, Request


def new_provider() -> tuple[MeterProvider, CollectorRegistry]:
    """A provider for `Guard.load`, and the registry in which its metrics appear."""
    registry = CollectorRegistry()
    reader = PrometheusMetricReader(scope_info_enabled=False, registry=registry)
    return MeterProvider([reader], exemplar_filter=AlwaysOffExemplarFilter()), registry


async def scrape(request: Request) -> Response:
    """This worker's metrics, as Prometheus text."""
    if request.service.metrics is None:
        raise HttpError(404, "metrics are switched off")
    return Response(await in_thread(generate_latest, request.service.metrics), media_type=CONTENT_TYPE_LATEST)
