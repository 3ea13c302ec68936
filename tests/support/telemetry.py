"""Made-up metrics and log lines to load into real servers."""

import json
import random
from datetime import timedelta
from itertools import islice

OTEL = "http_server_request_duration_seconds"
BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5)


def samples(metric, labels, values, end, step=60):
    """OpenMetrics lines whose last is at `end`. None is a sample that was never taken."""
    pairs = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in labels.items())
    first = int(end.timestamp()) - step * (len(values) - 1)
    for position, value in enumerate(values):
        if value is not None:
            yield f"{metric}{{{pairs}}} {value} {first + position * step}"


def counter(metric, labels, increments, end, step=60):
    total, values = 0, []
    for increment in increments:
        total += increment or 0
        values.append(None if increment is None else total)
    return samples(metric, labels, values, end, step)


def otel_service(labels, end, *, minutes=90, failing=0, seed=0):
    """Ten requests a second. For the last `failing` minutes a third fail, and all are slow."""
    rng = random.Random(seed)
    broken = [minute >= minutes - failing for minute in range(minutes)]
    totals = [rng.randint(580, 620) for _ in broken]
    errors = [total // 3 if bad else 0 for total, bad in zip(totals, broken, strict=True)]
    good = [total - bad for total, bad in zip(totals, errors, strict=True)]
    for status, counts in (("200", good), ("500", errors)):
        series = {**labels, "http_response_status_code": status}
        yield from counter(f"{OTEL}_count", series, counts, end)
        for bound in (*BOUNDS, float("inf")):
            within = [
                n * (bound >= (2.5 if bad else 0.1)) for n, bad in zip(counts, broken, strict=True)
            ]
            le = "+Inf" if bound == float("inf") else str(bound)
            yield from counter(f"{OTEL}_bucket", {**series, "le": le}, within, end)


def fleet(count, end, minutes):
    """Services svc-000 and up. The one in the middle has been failing for ten minutes."""
    for number in range(count):
        labels = {"service_name": f"svc-{number:03}", "job": "fleet", "instance": str(number)}
        failing = 10 * (number == count // 2)
        yield from otel_service(labels, end, minutes=minutes, failing=failing, seed=number)


NEEDLE = "certificate for ledger.internal expired; handshake aborted"


def haystack(count, end, window=timedelta(minutes=30)):
    """`count` errors in the window, 20 of them of a new kind, and nearly as many before it."""
    rng = random.Random(1)
    loud = (
        "timeout calling payments after {n} ms",
        "cache miss for key order:{n} in shard {k}",
        "retrying request {id} attempt {k}",
        "connection reset by peer 10.0.{k}.{k}",
        "could not parse header X-Trace value {id}",
        "slow query took {n} ms on table bookings",
        "rate limit exceeded for tenant {n}",
        "upstream returned status 503 for request {id}",
    )
    weights = [2.0**-rank for rank in range(len(loud))]
    for number, template in enumerate(rng.choices(loud, weights, k=2 * (count - 20))):
        time = end - window * (number + 0.5) / (count - 20)
        values = {
            "n": rng.randrange(10**6),
            "k": rng.randrange(9),
            "id": f"{rng.getrandbits(64):016x}",
        }
        yield line(time, "booking-api", "ERROR", template.format(**values))
    for number in range(20):
        yield line(end - window / 2 + timedelta(seconds=3 * number), "booking-api", "ERROR", NEEDLE)


def line(time, service, level, message):
    return {"@timestamp": time.isoformat(), "service": service, "level": level, "message": message}


def index(client, name, documents, mappings=None):
    """Load an OpenSearch index. `_bulk` answers 200 even when it rejects rows."""
    body = {"settings": {"number_of_replicas": 0}, "mappings": mappings or {}}
    client.put(f"/{name}", json=body).raise_for_status()
    documents = iter(documents)
    while batch := list(islice(documents, 10_000)):
        rows = "".join(f'{{"index":{{}}}}\n{json.dumps(document)}\n' for document in batch)
        headers = {"Content-Type": "application/x-ndjson"}
        reply = client.post(f"/{name}/_bulk?filter_path=errors", content=rows, headers=headers)
        assert reply.raise_for_status().json() == {"errors": False}
    client.post(f"/{name}/_refresh").raise_for_status()
    return name
