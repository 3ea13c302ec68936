import json

import pytest

from tests.support.log_index import events_of, templates_of

JAVA = """java.lang.IllegalStateException: no seat 12
second line of the message
\tat java.util.Optional.orElseThrow(Optional.java:403)
\tat com.shop.Seats.pick(Seats.java:31)
Caused by: java.io.IOException: Broken pipe
\tat com.shop.Wire.send(Wire.java:9)
\t... 12 more"""
PYTHON = """Traceback (most recent call last):
  File "/app/db.py", line 3, in load
    cache[key]
KeyError: 7

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/db.py", line 5, in connect
    raise Error("x")
  File "/venv/site-packages/psycopg2/__init__.py", line 122, in open
    conn = _connect(dsn)
psycopg2.errors.TooManyConnections: sorry"""
GO = """panic: runtime error: index out of range [5] with length 3

goroutine 7 [running]:
runtime.gopanic(0x45cb40)
\t/usr/local/go/src/runtime/panic.go:542 +0x46c
example.com/shop/cart.(*Cart).Total(0xc000010000, {0x1, 0x2})
\t/app/cart/cart.go:12 +0x1d
created by main.main in goroutine 1
\t/app/main.go:5 +0x58
exit status 2"""
NODE = """TypeError: Cannot read properties of undefined (reading 'id')
    at next (/app/node_modules/express/route.js:149:13)
    at async total (/app/cart.js:12:3) {
  code: 'E_CART'
}"""
DOTNET = """fail: Shop.Checkout[13]
      An unhandled exception was thrown.
      System.InvalidOperationException: Sequence contains no elements
         at System.Linq.ThrowHelper.Throw()
         at Shop.Cart.Total() in /src/Cart.cs:line 12"""
TRACES = [
    (JAVA, "IllegalStateException", "com.shop.Seats.pick"),
    (PYTHON, "psycopg2.errors.TooManyConnections", "db.py:connect"),
    (GO, "index out of range", "cart.(*Cart).Total"),
    (NODE, "TypeError", "total"),
    (DOTNET, "InvalidOperationException", "Shop.Cart.Total"),
]
WRAPPERS = [
    "{}".format,
    "{}\r".format,
    "api-1  | {}".format,
    "2027-01-02T14:00:05.000000001Z stderr F {}".format,
    "Jan  2 14:00:05 web app[12]: {}".format,
    lambda line: json.dumps({"log": line + "\n", "time": "2027-01-02T14:00:05Z"}),
]


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize(("trace", "exception", "origin"), TRACES)
def test_a_trace_is_one_error_known_by_exception_and_origin(trace, exception, origin, wrap):
    lines = ["INFO before", *trace.split("\n"), "INFO after"]
    before, event, after = events_of("\n".join(map(wrap, lines)), block_lines=3)
    assert (before.level, after.level) == ("INFO", "INFO")
    assert event.level in ("ERROR", "FATAL")
    assert exception in event.template
    assert event.template.endswith(f" at {origin}")


@pytest.mark.parametrize("trace", [JAVA, PYTHON, NODE])
def test_a_trace_joins_the_error_that_announced_it_also_inside_json(trace):
    (event,) = events_of(f"ERROR request failed\n{trace}")
    assert event.template.startswith("request failed | ")
    record = {"level": "error", "msg": "request failed", "stack": trace}
    assert events_of(json.dumps(record)) == [event]


@pytest.mark.parametrize("trace", [JAVA, PYTHON, GO, NODE])
def test_traces_in_a_row_are_counted_apart(trace):
    events = events_of("\n".join([trace] * 3))
    assert len(events) == 3
    assert len(set(events)) == 1


def test_another_origin_or_exception_is_another_signature_and_another_line_is_not():
    assert len(templates_of([JAVA, JAVA.replace(":31", ":32").replace("12", "977")])) == 1
    assert len(templates_of([JAVA, JAVA.replace("pick", "drop")])) == 2
    assert len(templates_of(JAVA.replace("IllegalState", name) for name in ("S3", "Ec2"))) == 2


def test_a_trace_survives_another_containers_lines():
    lines = [f"api-1  | {line}\napi-2  | INFO tick" for line in PYTHON.split("\n")]
    assert [event.level for event in events_of("\n".join(lines))].count("ERROR") == 1


def test_an_indented_error_does_not_hide_under_a_plain_line():
    assert [e.level for e in events_of("starting\n  could not bind")] == ["INFO", "ERROR"]


def test_details_of_a_database_error_belong_to_it():
    texts = ("ERROR:  duplicate key", "DETAIL:  Key (id)=(5) exists.", "STATEMENT:  INSERT 5")
    assert len(events_of("\n".join(f"2027-01-02 14:00:05 UTC [7] {t}" for t in texts))) == 1


@pytest.mark.parametrize(
    ("crash", "reason"),
    [
        (
            "/app/x.js:3\nthrow new Error('boom');\n^\n\nError: boom\n"
            "    at run (/app/x.js:3:9)\n\nNode.js v22.1.0",
            "Error: boom at run",
        ),
        (
            "thread 'main' panicked at src/main.rs:2:5:\nindex out of bounds\n"
            "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace",
            "index out of bounds",
        ),
        (
            "app.rb:3:in `pay': card is nil (ArgumentError)\n\tfrom app.rb:5:in `<main>'",
            "card is nil",
        ),
    ],
)
def test_a_crash_that_no_logger_wrote_is_one_event_of_its_own(crash, reason):
    before, event, after = events_of(f"INFO started\n{crash}\nINFO started")
    assert (before.level, after.level) == ("INFO", "INFO")
    assert event.level in ("ERROR", "FATAL")
    assert reason in event.template


@pytest.mark.parametrize(
    "prefix", ["api-7d9f8b-x2k4p api ", "0|api  | ", "api.1.k3x@node1  | ", "Jan  2 14:00:05 h a: "]
)
def test_a_trace_is_one_event_behind_what_a_collector_puts_before_each_line(prefix):
    tab = "#011" if prefix.startswith("Jan") else "\t"
    lines = ["ERROR boom", "shop.Pool$Empty: none left", f"{tab}at shop.Pool.take(Pool.java:1)"]
    [event] = events_of("\n".join(prefix + line for line in lines))
    assert event.template.endswith("boom | shop.Pool$Empty: none left at shop.Pool.take")


@pytest.mark.parametrize("trace", [JAVA, PYTHON, GO, NODE])
@pytest.mark.parametrize("level", ["debug", "info", "warn"])
def test_a_trace_inside_a_record_overrides_its_level(trace, level):
    places = [{"msg": f"job\n{trace}"}, {"msg": trace}, {"stack": trace}, {"error": trace}]
    for fields in places:
        (event,) = events_of(json.dumps({"level": level, "msg": "job", **fields}))
        assert event.level == "ERROR"


def test_a_record_of_several_lines_without_a_trace_keeps_its_level():
    (event,) = events_of(json.dumps({"level": "info", "msg": "summary\n  2 failed\nKeyError: 1"}))
    assert event.level == "INFO"
