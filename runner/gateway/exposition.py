"""What Prometheus is told."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from runner.gateway.metrics import BOUNDS, Meters
from runner.gateway.streams import Streams
from runner.shapes.operations import Operations


def exposed(now: Operations, meters: Meters, streams: Streams) -> Response:
    return Response(generate_latest(_Reading(now, meters, streams)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Reading(Collector):
    def __init__(self, now: Operations, meters: Meters, streams: Streams) -> None:
        self._now, self._meters, self._streams = now, meters, streams

    def collect(self) -> Iterator[Metric]:
        yield from self._of_runs()
        yield from self._of_requests()
        yield from ProcessCollector(registry=None).collect()

    def _of_runs(self) -> Iterator[Metric]:
        now = self._now
        runs = GaugeMetricFamily("runner_runs", "Unfinished runs that the token may read.", labels=["phase"])
        for phase, count in now.runs.items():
            runs.add_metric([phase], count)
        yield runs
        gauges = {
            "waiting_requests": ("Requests that wait for a person.", now.waiting_requests),
            "unknown_effects": ("Effects whose outcome a person must find out.", now.unknown_effects),
            "expired_leases": ("Runs whose runner has gone silent.", now.expired_leases),
            "stuck_channels": ("Channels whose messages do not get through.", now.stuck_channels),
            "stuck_sandboxes": ("Containers on this machine that should have ended.", now.stuck_sandboxes),
            "leaked_sandboxes": ("Containers on this machine whose runner has died.", now.leaked_sandboxes),
            "unapplied_specs": ("Specs that no pass has acted on.", len(now.revision.unapplied)),
            "spec_problems": ("Errors in the specs in force.", now.revision.problems),
            "halted": ("1 while an invalid Policy stops all work.", now.revision.halted),
            "read_only": ("1 without a gateway key.", now.read_only),
            "reconciler_up": ("1 while this server's reconciler runs.", now.reconciler == "running"),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"runner_{name}", meaning, value)
        yield CounterMetricFamily(
            "runner_reconciler_restarts", "Times that it ended.", now.reconciler_restarts
        )

    def _of_requests(self) -> Iterator[Metric]:
        replies = self._meters.replies.items()
        totals: Counter[tuple[str, str]] = Counter()
        for (route, status, _), count in replies:
            totals[route, str(status)] += count
        requests = CounterMetricFamily(
            "runner_http_requests", "Requests answered.", labels=["route", "status"]
        )
        for labels, count in sorted(totals.items()):
            requests.add_metric(labels, count)
        yield requests
        buckets = [
            (str(bound).replace("inf", "+Inf"), sum(count for key, count in replies if key[2] <= bound))
            for bound in BOUNDS
        ]
        meaning = "Until the reply began."
        yield HistogramMetricFamily("runner_http_request_seconds", meaning, buckets, self._meters.seconds)
        yield GaugeMetricFamily("runner_open_streams", "Streams that are open.", len(self._streams))
