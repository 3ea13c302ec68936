"""Against a real Prometheus. Each case's series carry their own value of the label `case`."""

import threading
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from copilot.analysis.health import assess
from copilot.errors import BackendError
from copilot.records import User
from tests.support import servers, web
from tests.support.telemetry import OTEL, counter, otel_service, samples

pytestmark = [pytest.mark.anyio, pytest.mark.servers]

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
AWKWARD = ["a.b", "aXb", 'quo"te', "back\\slash", "x|y", "$1 {z}", "配送 🚚"]
STEADY = [600] * 60


def requests(case, name, status, increments, step=60, **more):
    labels = {"case": case, "service_name": name, "http_response_status_code": status, **more}
    return counter(f"{OTEL}_count", {k: v for k, v in labels.items() if v}, increments, NOW, step)


def histogram(metric, labels, shares):
    for le, share in shares.items():
        yield from counter(metric, {**labels, "le": le}, [600 * share] * 60, NOW)


def lines():
    yield from otel_service({"case": "states", "service_name": "failing"}, NOW, failing=10)
    yield from requests("states", "clean", "200", STEADY)
    yield from requests("states", "idle", "200", [0] * 60)
    yield from requests("states", "dead", "200", [600] * 40 + [None] * 20)
    yield from requests("states", "burst", "200", STEADY)
    yield from requests("states", "burst", "500", [None] * 50 + [50] + [0] * 9)
    yield from requests("states", "rescraped", "200", [600] * 30 + [None] * 15 + [600] * 15)
    yield from requests("states", "rescraped", "500", [9000] + [0] * 29 + [None] * 15 + [0] * 15)
    yield from requests("states", "throwing", "200", STEADY)
    yield from requests("states", "throwing", "", STEADY, error_type="TimeoutException")
    yield from requests("states", "capped", "200", STEADY)
    capped = {"case": "states", "service_name": "capped"}
    yield from histogram(f"{OTEL}_bucket", capped, {"0.5": 0, "1.0": 0.01, "+Inf": 1})
    yield from samples("process_resident_memory_bytes", capped, [3e8] * 60, NOW)
    yield from requests("mixed", "clean", "200", STEADY)
    yield from requests("mixed", "statusless", "", STEADY)
    yield from requests("sparse", "sparse", "200", STEADY, step=300)
    for number, name in enumerate(AWKWARD, 1):
        yield from requests("names", name, "200", [60 * number] * 60)
    yield from requests("jobs", "named", "200", STEADY, job="collector")
    yield from requests("jobs", "", "200", STEADY, job="shop/cart")
    for zone in ("eu", "us"):
        yield from requests("jobs", "", "200", STEADY, job=f"{zone}/pay", zone=zone)
    older = {"case": "jobs", "job": "older", "http_status_code": "200"}
    yield from counter("http_server_duration_milliseconds_count", older, STEADY, NOW)
    yield from histogram("http_server_duration_milliseconds_bucket", older, {"100": 1, "+Inf": 1})
    for reporter in ("source", "destination"):
        mesh = {"case": "istio", "reporter": reporter, "response_code": "200"}
        call = {**mesh, "source_canonical_service": "web", "destination_canonical_service": "db"}
        entry = {
            **mesh,
            "source_canonical_service": "unknown",
            "destination_canonical_service": "web",
        }
        for labels in (entry, call, {**call, "grpc_response_status": "14"}):
            yield from counter("istio_requests_total", labels, STEADY, NOW)
        yield from histogram(
            "istio_request_duration_milliseconds_bucket", call, {"100": 1, "+Inf": 1}
        )
    spring = {"case": "spring", "application": "orders", "job": "pods"}
    for status in ("200", "503"):
        yield from counter(
            "http_server_requests_seconds_count", {**spring, "status": status}, STEADY, NOW
        )
        yield from counter(
            "http_server_requests_seconds_sum", {**spring, "status": status}, [120] * 60, NOW
        )
    yield from samples("process_cpu_usage", spring, [0.4] * 60, NOW)
    for pool, used, most in (("eden", 10, -1), ("old", 50, 100)):
        heap = {**spring, "area": "heap", "id": pool}
        yield from samples("jvm_memory_used_bytes", heap, [used] * 60, NOW)
        yield from samples("jvm_memory_max_bytes", heap, [most] * 60, NOW)
    for code, increments in (("2xx", STEADY), ("5xx", [200] * 60)):
        yield from counter(
            "calls_total", {"case": "own", "app": "quotes", "code": code}, increments, NOW
        )
    yield from counter("calls_total", {"case": "own", "app": "calm", "code": "2xx"}, STEADY, NOW)
    yield from samples("queue_depth", {"case": "own", "app": "quotes"}, [7] * 60, NOW)


@pytest.fixture(scope="module")
def url():
    with servers.or_skip(), servers.prometheus(lines()) as url:
        yield url


@pytest.fixture
def read(configure, url):
    async def read(case, *, services=(), now=NOW, span=timedelta(minutes=30), **table):
        metrics = {"kind": "prometheus", "url": url, "selector": {"case": case}, **table}
        sources = configure(metrics=metrics, services=dict(services), now=now)
        await sources.catalogue.discover()
        names = [service.name for service in sources.catalogue.visible(User("ana"))]
        report = await sources.metrics.series(names, now - span, now)
        read.catalogue, read.gaps = sources.catalogue, report.gaps
        read.healths = assess(names, report, now, span / 2)
        read.series = {(s.service, s.metric): s for s in report.series}
        return {n: {s.metric: s.values[-1] for s in report.series if s.service == n} for n in names}

    return read


async def test_no_data_no_traffic_healthy_and_failing_all_differ(read):
    latest = await read("states", preset="otel", services={"absent": {"team": "x"}})
    assert latest["clean"] == {"error_rate": 0, "request_rate": pytest.approx(10)}
    assert latest["idle"] == {"error_rate": None, "request_rate": 0}
    assert latest["dead"] == {"error_rate": None, "request_rate": None}
    assert latest["absent"] == {}
    assert latest["failing"]["error_rate"] == pytest.approx(1 / 3, abs=0.01)
    assert 1000 < latest["failing"]["latency_p95_ms"] < 2500
    assert latest["throwing"]["error_rate"] == pytest.approx(0.5)
    assert read.gaps == ()


async def test_a_gap_in_one_service_leaves_the_others_healthy(read):
    await read("mixed", preset="otel")
    statuses = {name: health.status for name, health in read.healths.items()}
    assert statuses == {"clean": "healthy", "statusless": "no_data"}
    assert read.gaps == ("errors of statusless are unknown; check status_label",)


async def test_a_quantile_in_the_last_bucket_is_marked_as_a_floor(read):
    latest = await read("states")
    assert (
        latest["capped"]["latency_p95_ms"]
        == read.series["capped", "latency_p95_ms"].ceiling
        == 1000
    )
    assert latest["capped"]["memory_mb"] == 300


async def test_a_counter_born_at_fifty_is_a_burst_but_one_scraped_again_is_not(read):
    await read("states")
    assert max(read.series["burst", "error_rate"].values) == pytest.approx(50 / 1550, abs=0.005)
    assert not any(read.series["rescraped", "error_rate"].values)


async def test_nothing_after_now_is_read(read):
    latest = await read("states", now=NOW - timedelta(minutes=15, seconds=7))
    assert latest["failing"]["error_rate"] == 0


async def test_a_long_span_stays_under_the_limit_on_points(read):
    await read("states", span=timedelta(days=30))
    assert len(read.series["clean", "request_rate"].values) <= 721


async def test_names_stay_text(read):
    latest = await read("names")
    assert [round(latest[name]["request_rate"]) for name in AWKWARD] == [1, 2, 3, 4, 5, 6, 7]
    query = f'sum(rate({OTEL}_count{{service_name="$service"}}[5m]))'
    latest = await read("names", queries={"request_rate": query})
    assert [round(latest[name]["request_rate"]) for name in AWKWARD] == [1, 2, 3, 4, 5, 6, 7]


async def test_a_mixed_fleet_is_found_by_the_best_label_of_each_service(read):
    latest = await read("jobs", preset="otel")
    assert list(latest) == ["cart", "eu/pay", "named", "older", "us/pay"]
    assert read.catalogue.find("shop/cart").name == "cart"
    assert latest["older"]["latency_p95_ms"] == 95


async def test_a_service_table_renames_or_selects(read):
    services = {
        "basket": {"metrics": "cart", "team": "shop", "depends_on": ["pay"]},
        "pay": {"metrics": '{job=~".*/pay"}'},
        "legacy": {"aliases": ["older"]},
        "american": {"metrics": {"job": "us/pay", "zone": "us"}},
    }
    latest = await read("jobs", services=services)
    rates = {name: round(metrics["request_rate"]) for name, metrics in latest.items()}
    assert rates == {
        "american": 10,
        "basket": 10,
        "eu/pay": 10,
        "legacy": 10,
        "named": 10,
        "pay": 20,
    }
    assert read.catalogue.find("basket").depends_on == ("pay",)


async def test_istio_counts_a_request_once_and_sees_grpc_errors_and_callers(read):
    latest = await read("istio", preset="istio")
    assert latest["db"] == pytest.approx(
        {"request_rate": 20, "error_rate": 0.5, "latency_p95_ms": 95}
    )
    assert read.catalogue.find("web").depends_on == ("db",)


async def test_micrometer_without_buckets_gives_the_mean(read):
    expected = {
        "error_rate": 0.5,
        "request_rate": 20,
        "latency_mean_ms": 200,
        "cpu_percent": 40,
        "memory_percent": 60,
    }
    assert (await read("spring", preset="micrometer"))["orders"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "table",
    [
        {
            "requests": "calls_total",
            "queries": {"queue_depth": "max by ($label) (queue_depth{$selector})"},
        },
        {
            "queries": {
                "error_rate": 'sum(rate(calls_total{app="$service",code="5xx"}[5m]))'
                ' / sum(rate(calls_total{app="$service"}[5m])) # a comment',
                "queue_depth": 'queue_depth{app="$service"}',
            }
        },
        {
            "queries": {
                "error_rate": 'sum by (app) (rate(calls_total{code="5xx"}[5m]))'
                " / sum by (app) (rate(calls_total[5m]))",
                "queue_depth": "queue_depth",
            }
        },
    ],
)
async def test_own_metrics_and_queries(read, table):
    latest = (await read("own", **table))["quotes"]
    assert (latest["error_rate"], latest["queue_depth"], read.gaps) == (pytest.approx(0.25), 7, ())


@pytest.mark.parametrize(
    ("case", "table", "missing", "advice"),
    [
        ("own", {"requests": "calls_total", "status_label": "typo"}, "error_rate", "status_label"),
        ("own", {"requests": "calls_total", "status_label": "app"}, "error_rate", "status_label"),
        ("spring", {"buckets": "typo_seconds_bucket"}, "latency_p95_ms", "buckets"),
        (
            "spring",
            {"preset": "micrometer", "queries": {"error_rate": "typo{$selector}"}},
            "error_rate",
            "queries.error_rate",
        ),
        (
            "spring",
            {"preset": "micrometer", "queries": {"error_rate": "sum(("}},
            "error_rate",
            "parse error",
        ),
        (
            "spring",
            {"preset": "micrometer", "queries": {"error_rate": "vector(0)"}},
            "error_rate",
            "lacks the label",
        ),
        ("sparse", {}, "error_rate", "rate_window"),
    ],
)
async def test_a_wrong_setting_is_a_gap_and_never_no_errors(read, case, table, missing, advice):
    assert {missing in metrics for metrics in (await read(case, **table)).values()} == {False}
    assert advice in " ".join(read.gaps)


@pytest.mark.parametrize(("errors", "rates"), [("5xx", [0]), ("typo", [])])
async def test_an_empty_ratio_is_zero_only_if_it_works_elsewhere(configure, url, errors, rates):
    total = 'sum(rate(calls_total{app="$service"}[5m]))'
    ratio = f'sum(rate(calls_total{{app="$service",code="{errors}"}}[5m])) / {total}'
    queries = {"request_rate": total, "error_rate": ratio}
    source = configure(
        metrics={"kind": "prometheus", "url": url, "queries": queries}, now=NOW
    ).metrics
    report = await source.series(["calm"], NOW - timedelta(minutes=30), NOW)
    assert [s.values[-1] for s in report.series if s.metric == "error_rate"] == rates
    assert bool(report.gaps) == (not rates)


async def test_a_longer_rate_window_cures_sparse_samples(read):
    assert (await read("sparse", rate_window="15m"))["sparse"]["request_rate"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"preset": "prometheus-client"}, "try preset"),
        ({"service_label": "typo"}, "check service_label"),
    ],
)
async def test_a_discovery_that_finds_nothing_says_why(read, table, advice):
    with pytest.raises(BackendError, match=advice):
        await read("states", **table)


async def test_a_wrong_path_is_an_error(read, url):
    with pytest.raises(BackendError, match=r"404.*check the url"):
        await read("states", url=f"{url}/graph/x")


async def test_warnings_make_the_report_partial(read, url):
    def warn(request, reply):
        status, body, _ = reply
        warned = body.replace(b'"success"', b'"success","warnings":["remote read failed"]')
        return status, warned if request.path.endswith("query_range") else body

    with web.relay(url, warn) as relay:
        await read("states", url=relay.url)
    assert ["remote read failed" in gap for gap in read.gaps] == [True]


async def test_a_slow_histogram_is_a_gap_and_the_errors_still_come(read, url):
    over = threading.Event()

    def stall(request, reply):
        if "histogram_quantile" not in request.params.get("query", ""):
            return reply
        over.wait(30)
        return web.HANG_UP

    with web.relay(url, stall) as relay, anyio.fail_after(4):
        latest = await read("states", url=relay.url)
        over.set()
    assert latest["failing"]["error_rate"] > 0.3
    assert "the query for latency_p95_ms took too long" in read.gaps
