"""The server's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "rgpnre_requests", "Requests to extract, by their status.", ["status"], registry=registry
        )
        self.accepted = Gauge("rgpnre_accepted_requests", "Requests not yet answered.", registry=registry)
        self.seconds = Histogram(
            "rgpnre_request_seconds", "Time to a request's results.", buckets=_SECONDS, registry=registry
        )
        self.texts = Counter("rgpnre_texts", "Texts answered.", registry=registry)
        self.characters = Counter("rgpnre_characters", "Characters in those texts.", registry=registry)
        self.triples = Counter("rgpnre_triples", "Triples found in those texts.", registry=registry)
