import random
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import false_alarms
from copilot.analysis.health import assess, deploy_before
from copilot.analysis.suspects import rank
from copilot.records import Deploy, MetricReport, Series
from tests.support.systems import NOW

MINUTE = timedelta(minutes=1)


def noisy(level, count, seed=0):
    rng = random.Random(seed)
    return [level * rng.gauss(1, 0.05) for _ in range(count)]


def judged(services, minutes=30, gaps=()):
    series = [
        Series(service, metric, NOW - (len(values) - 1) * MINUTE, 60, values)
        for service, metrics in services.items()
        for metric, values in metrics.items()
    ]
    return assess(services, MetricReport(series, gaps), NOW, minutes * MINUTE)


def health(minutes=30, gaps=(), **metrics):
    return judged({"s": metrics}, minutes, gaps)["s"]


def step(usual, level, minutes):
    return noisy(usual, 300 - minutes) + noisy(level, minutes, seed=1)


CASES = {
    "flat": ("healthy", {"error_rate": [0.0] * 300, "latency_p95_ms": [50.0] * 300}),
    "flat with a tiny step": ("healthy", {"latency_p95_ms": [50.0] * 290 + [52.0] * 10}),
    "flat then errors": ("degraded", {"error_rate": [0.0] * 295 + [0.03] * 5}),
    "a spike now": ("healthy", {"latency_p95_ms": [*noisy(100, 299), 9000]}),
    "a short spike just over": ("healthy", {"error_rate": [0.0] * 297 + [0.5, 0.5, 0.0]}),
    "a crash loop": ("degraded", {"error_rate": [0.0] * 260 + [0.5, 0.5, 0.0, 0.0, 0.0] * 8}),
    "always in a crash loop": ("degraded", {"error_rate": [0.5, 0.0, 0.0, 0.0, 0.0] * 60}),
    "a job that has always run": ("healthy", {"cpu_percent": [85, 85, 20, 20, 20, 20] * 50}),
    "three stray spikes": ("healthy", {"error_rate": [0.0] * 276 + [0.5, *[0.0] * 7] * 3}),
    "gaps": (
        "degraded",
        {"latency_p95_ms": [v if i % 3 else None for i, v in enumerate(step(100, 900, 12))]},
    ),
    "an earlier incident": (
        "degraded",
        {"error_rate": [0.001] * 100 + [0.4] * 60 + [0.001] * 130 + [0.03] * 10},
    ),
    "a short history": ("degraded", {"latency_p95_ms": [100, 104, 98, 101, 700, 720, 690]}),
    "no history": ("no_data", {"latency_p95_ms": [100, 700]}),
    "no history, past a limit": ("degraded", {"error_rate": [0.3, 0.3]}),
    "always failing": ("degraded", {"error_rate": noisy(0.3, 300)}),
    "everything fails": ("down", {"error_rate": [0.0] * 290 + [1.0] * 10}),
    "a leak": ("degraded", {"memory_percent": [50 + i * 0.15 for i in range(300)]}),
    "more CPU, with room to spare": ("healthy", {"cpu_percent": step(15, 50, 10)}),
    "more traffic": ("healthy", {"request_rate": step(50, 300, 10)}),
    "traffic collapses": ("degraded", {"request_rate": step(50, 5, 10)}),
    "traffic stops": ("no_traffic", {"request_rate": step(50, 0, 10)}),
    "idle": ("no_traffic", {"request_rate": [0.0] * 300, "error_rate": [None] * 300}),
    "two failures in a trickle": (
        "healthy",
        {"request_rate": [1 / 30] * 300, "error_rate": [0.0] * 298 + [0.5] * 2},
    ),
    "another metric": ("degraded", {"queue_depth": step(40, 4000, 10)}),
    "a full cache is no fault": ("healthy", {"cache_hit_percent": [97.0] * 300}),
    "stale": ("no_data", {"error_rate": [0.0] * 280 + [None] * 20}),
    "errors are stale": (
        "no_data",
        {"error_rate": [0.0] * 280 + [None] * 20, "cpu_percent": [9] * 300},
    ),
    "nothing": ("no_data", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_status(case):
    status, metrics = CASES[case]
    assert health(**metrics).status == status


def test_a_gap_in_the_source_is_never_healthy():
    assert health(gaps=("no latency",), error_rate=[0.0] * 300).status == "no_data"
    assert health(gaps=("no latency",), error_rate=[0.2] * 300).status == "degraded"


@pytest.mark.parametrize("minutes", [4, 25, 90, 220])
@pytest.mark.parametrize("window", [5, 30, 240])
def test_the_onset_does_not_depend_on_the_window(minutes, window):
    found = health(window, latency_p95_ms=step(100, 800, minutes))
    assert (found.status, found.began) == ("degraded", NOW - (minutes - 1) * MINUTE)
    assert found.readings[0].usual == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize(("on", "off"), [(1, 4), (2, 3), (5, 5), (4, 12)])
def test_bursts_are_one_change_from_the_first_to_the_last(on, off):
    bursts = ([900] * on + [100] * off) * 7
    found = health(latency_p95_ms=noisy(100, 200) + bursts)
    assert (found.status, found.began) == ("degraded", NOW - (len(bursts) - 1) * MINUTE)
    assert "in 7 bursts" in found.reason
    over = health(60, latency_p95_ms=noisy(100, 200) + bursts + [100] * 10)
    assert (over.status, over.ended) == ("healthy", NOW - (off + 10) * MINUTE)


def test_stray_spikes_do_not_move_the_onset_of_an_incident():
    found = health(latency_p95_ms=noisy(100, 270) + [900, 100, 100, 100, 100] * 2 + [900] * 20)
    assert found.began == NOW - 19 * MINUTE


def test_a_climb_began_before_it_crossed_the_threshold():
    found = health(latency_p95_ms=noisy(200, 270) + [200 + 25 * i for i in range(30)])
    assert NOW - 30 * MINUTE <= found.began <= NOW - 27 * MINUTE


def test_an_incident_that_is_over_is_healthy_and_dated():
    found = health(60, error_rate=[0.0] * 260 + [0.2] * 15 + [0.0] * 25)
    assert (found.status, found.began, found.ended) == (
        "healthy",
        NOW - 39 * MINUTE,
        NOW - 25 * MINUTE,
    )


def test_only_a_deploy_shortly_before_the_change_is_named():
    found = health(error_rate=step(0.001, 0.2, 21))
    deploys = {m: Deploy("s", f"v{m}", NOW - m * MINUTE) for m in (5, 23, 40, 200)}
    assert deploy_before(found, deploys.values()).version == "v23"
    assert deploy_before(found, [deploys[5], deploys[200], Deploy("s", "v0", None)]) is None


@pytest.mark.parametrize("noise", ["gaussian", "skewed", "spiky", "wandering", "daily", "gappy"])
def test_steady_noise_seldom_alarms(noise):
    rng, shape = random.Random(7), getattr(false_alarms, noise)
    alarms = [false_alarms.ours(false_alarms.steady(rng, shape, 200), 30) for _ in range(60)]
    assert sum(alarms) <= 3


@given(
    st.sampled_from(["error_rate", "latency_p95_ms", "request_rate", "cpu_percent", "lag"]),
    st.lists(st.none() | st.floats() | st.sampled_from([0.0, 1.0, 500.0]), max_size=60),
)
def test_any_values_are_judged(metric, values):
    healths = judged({"a": {metric: values}, "b": {metric: values[::-1]}}, 5)
    assert all(found.reason for found in healths.values())
    assert all(suspect.reason for suspect in rank(healths, {"a": ["b"], "b": ["a"]}))


def ranked(graph, **services):
    healths = judged({name: services.get(name, {}) for name in graph})
    return [suspect.health.service for suspect in rank(healths, graph)]


def slow(added, minutes=10):
    return {"latency_p95_ms": step(100, 100 + added, minutes)}


def test_the_end_of_a_chain_outranks_louder_callers_even_past_a_blind_spot():
    graph = {"a": ["b"], "b": ["blind"], "blind": ["c"], "c": []}
    assert ranked(graph, a=slow(3000), b=slow(1500), c=slow(500))[0] == "c"


def test_a_dependency_that_faltered_later_is_not_the_cause():
    assert ranked({"a": ["b"], "b": []}, a=slow(900, 25), b=slow(600, 5))[0] == "a"


def test_a_saturated_caller_is_its_own_cause():
    caller = {**slow(900), "cpu_percent": step(30, 98, 10)}
    assert ranked({"a": ["b"], "b": []}, a=caller, b=slow(300))[0] == "a"


def test_a_fresh_change_outranks_what_was_always_bad():
    graph = {"old": [], "new": []}
    assert ranked(graph, old={"error_rate": noisy(0.5, 300)}, new=slow(300)) == ["new", "old"]


def test_slow_calls_point_at_the_dependency_that_their_callers_share():
    waiting = {"outbound_latency_p95_ms": step(50, 700, 10)}
    content = {"outbound_latency_p95_ms": noisy(50, 300)}
    graph = {"a": ["x", "y"], "b": ["x", "y"], "c": ["y"], "x": [], "y": []}
    assert ranked(graph, a=waiting, b=waiting, c=content, x=slow(0), y=slow(0))[0] == "x"


def test_a_cycle_and_a_very_long_chain_are_ranked():
    names = [f"s{number}" for number in range(1500)]
    graph = {name: [names[(place + 1) % len(names)]] for place, name in enumerate(names)}
    assert ranked(graph, s7=slow(800)) == ["s7"]


def test_a_dependency_that_has_recovered_does_not_explain_what_goes_on():
    earlier = {"cpu_percent": noisy(30, 280) + [99] * 10 + noisy(30, 10)}
    assert ranked({"a": ["b"], "b": []}, a=slow(900, 9), b=earlier) == ["a", "b"]
