import json
import random
import re
import string
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from copilot.analysis.logs import forms, index
from copilot.analysis.logs.block import Block
from copilot.analysis.logs.events import group_events, trend
from copilot.errors import UsageError
from copilot.records import LogEvent, LogQuery
from tests.support.log_index import events_of, index_of, templates_of


def words(count, seed=1):
    rng = random.Random(seed)
    return ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(count)]


@pytest.mark.parametrize(
    "lines",
    [
        ["took 5 ms for 10.0.0.1:80", "took 1.5 s for db.example.com:5432"],
        ["job 3f2a9c1e-0b7d-4e55-abcd-0123456789ab done", "job deadbeef done"],
        ["wrote /var/a/b.txt (3 KB)", "wrote C:\\data\\x.bin (12 bytes)"],
        ["session closed for user kim", "session closed for user sam"],
        ["ERROR order ORD-12345 failed after 503 ms", "ERROR order ORD-99 failed after 7 ms"],
        [f"ERROR job failed with code {code}" for code in range(100, 400)],
        [
            f"WARN {a} may not read the cart of {b} today"
            for a, b in zip(words(99), words(99, 2), strict=True)
        ],
    ],
)
def test_occurrences_of_one_message_are_grouped(lines):
    assert len(templates_of(lines)) == 1


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("ERROR payment failed: {}", ["timeout", "declined", "fraud", "currency", "limit"]),
        ("ERROR connection to {} refused", ["postgres", "redis", "kafka", "vault", "smtp"]),
        ("ERROR upstream returned {}", [500, 502, 503, 429]),
        ("ERROR write failed: errno={}", [28, 13, 5]),
        ("ERROR {}: statement failed", ["ORA-00600", "ORA-01555"]),
        ("ERROR {} upload failed", ["s3", "ec2"]),
        ('"GET {} HTTP/1.1" 500 0', ["/pay", "/search", "/cart", "/login", "/a", "/b"]),
        ('{{"level":"error","msg":"sync failed","error":"{}"}}', ["disk full", "no route"]),
        ('{{"level":"error","msg":"{}"}}', ["\\u8fde\\u63a5", "\\u78c1\\u76d8"]),
    ],
)
def test_different_errors_stay_apart(pattern, values):
    assert len(templates_of(map(pattern.format, values * 3))) == len(values)


def test_a_rare_outcome_is_not_merged_into_many_names():
    lines = [f"ERROR backup of volume {name}" for name in [*words(500), "corrupted"]]
    assert "backup of volume corrupted" in templates_of(lines, block_lines=50)


def test_words_that_were_passed_over_come_back_where_they_matter():
    line = '10.0.0.1 "GET /shop/{} HTTP/1.1" {} 17'.format
    lines = [*(line(name, 200) for name in words(300)), line("pay", 500), line("cart", 500)]
    assert templates_of(lines, block_lines=50) == {
        "GET <*> 200",
        "GET /shop/pay 500",
        "GET /shop/cart 500",
    }


def test_skimming_json_fields_loses_no_message_level_or_time():
    rng, names = random.Random(3), words(900)
    records = [
        {
            "agent": "/".join(rng.sample(names, rng.randint(1, 9))),
            "Hostname": f"{name}.{'-' * (n % 50)}",
        }
        | {"Level": rng.choice(["info", "error"]), "ts": 1798898405 + n, "msg": f"step {n} done"}
        for n, name in enumerate(names)
    ]
    others = [{"level": "error", "what": "disk"}, {"level": "error", "what": "heap"}]
    text = "\n".join(map(json.dumps, [*records, *others]))
    *events, disk, heap = events_of(text, block_lines=100)
    assert events == [
        (r["Level"].upper(), "step <*> done", f"{datetime.fromtimestamp(r['ts'], UTC):%F %T}")
        for r in records
    ]
    assert (disk.template, heap.template) == ("what: disk", "what: heap")


def test_an_id_does_not_depend_on_the_run_or_on_other_lines():
    alone = index_of("ERROR pool 3 empty").kinds[0]
    assert alone.id == "3a43900cbb"
    assert alone in index_of('INFO hi\n{"level":50,"msg":"pool 77 empty"}').kinds


def test_too_many_templates_are_bounded_and_do_not_crowd_out_an_error(monkeypatch):
    monkeypatch.setattr(forms, "MOST_TEMPLATES", 20)
    lines = [f"INFO {a} {b}" for a, b in zip(words(200), words(200, 2), strict=True)]
    text = "\n".join([*lines, "ERROR pool empty"])
    events = events_of(text)
    assert len(events) == 201
    assert len(set(events)) == 22
    assert events[-1].template == "pool empty"
    assert "share one signature" in index_of(text).notes()[0]
    monkeypatch.setattr(index, "_MOST_READINGS", 100)
    with pytest.raises(UsageError, match="nothing in common"):
        index_of(text)


@given(st.lists(st.text("ab-09 .:Zé" + "x" * 9, max_size=200), min_size=1, max_size=8))
def test_skeletons_agree_with_their_definition(lines):
    data = [line.encode() for line in [*lines, "q" * 150 + "1" + "q" * 150]]
    expected = [re.sub(rb"[A-Za-z0-9-]*[0-9][A-Za-z0-9-]*", b"0", line) for line in data]
    assert Block(b"\n".join([*data, b""])).skeletons == expected


PIECES = [
    *(
        "2027-01-02T14:00:05Z",
        "Jan  2 14:00:05",
        "1798898405",
        "E0102 ",
        "99/99/9999 99:99",
        "<11>",
    ),
    *(
        "ERROR",
        "info",
        " ",
        "  ",
        "\t",
        "\n",
        "\n",
        "\n",
        "\r",
        "\0",
        "\x1b[31m",
        "\\u00",
        "\\ud800",
    ),
    *(
        '{"level":',
        '"msg":"',
        '"status":',
        '"',
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "=",
        "level=",
        "²",
        "٣",
    ),
    *("Traceback (most recent call last):", "at a.b(C.java:1)", "XError: ", "panic: ", "api-1 | "),
    *(" stdout P ", '"GET /a HTTP/1.1" ', "500", "7", "code ", "failed", '{"resourceLogs":[]}'),
]
LOG_LIKE = st.lists(st.sampled_from(PIECES), max_size=60).map("".join).map(str.encode)


@example(b"up\n2027-01-02T14:00:05Z stdout P ", 1)
@given(st.one_of(LOG_LIKE, LOG_LIKE, st.binary(max_size=300)), st.integers(1, 5))
def test_no_input_crashes_and_every_line_is_accounted_for(data, block_lines):
    parsed = index_of(data, block_lines=block_lines)
    output = [line.split(b"\t", 1) for line in b"".join(parsed.annotated()).split(b"\n")[:-1]]
    assert [line for _, line in output] == data.removesuffix(b"\n").split(b"\n")
    labels = {label.decode() for label, _ in output}
    assert labels <= {kind.id for kind in parsed.kinds} or (labels == {"-"} and not parsed.kinds)


LINES = st.builds(
    str.format,
    st.sampled_from(
        [
            '{{"n":{0},"time":{2},"level":{1}0,"msg":"a"}}',
            '{0}.0.0.1 - - [02/Jan/2027:14:00:0{1} +0000] "GET /a HTTP/1.1" {1}00 {0}',
            "{2} done, {0} failed",
            "2027-01-02 1{1}:00:00.{0} INFO call {0} status={1}03",
        ]
    ),
    st.sampled_from([0, 2, 30, 200, 500, 123456]),
    st.integers(2, 5),
    st.integers(1_700_000_000, 1_800_000_000),
)


@given(st.lists(LINES, min_size=2, max_size=8))
def test_a_line_reads_the_same_alone_as_after_others_of_its_shape(lines):
    together = [(event.level, event.time) for event in events_of("\n".join(lines))]
    assert together == [(event.level, event.time) for line in lines for event in events_of(line)]


@pytest.mark.parametrize(
    ("count", "before", "expected"),
    [
        (5, None, "unknown"),
        (1, 0, "new"),
        (3, 1, "steady"),
        (130, 100, "steady"),
        (40, 10, "rising"),
        (10, 40, "falling"),
    ],
)
def test_trend(count, before, expected):
    assert trend(count, before) == expected


def test_remote_events_get_the_same_ids_and_filters():
    start = datetime(2027, 1, 2, 14, tzinfo=UTC)
    rows = [(5, "error", "pool 3 empty"), (4, None, "disk failed"), (-5, None, "disk failed")]
    rows += [(6, "INFO", "pool 3 empty")]
    events = [LogEvent(start + timedelta(minutes=m), level, text) for m, level, text in rows]
    query = LogQuery("api", start, start + timedelta(minutes=10))
    new, old = group_events(events, query, has_before=True)
    assert (new.id, new.trend) == (index_of("ERROR pool 9 empty").kinds[0].id, "new")
    assert (old.count, old.trend, old.sample) == (1, "steady", "disk failed")
    assert {s.trend for s in group_events(events, query, has_before=False)} == {"unknown"}
    assert group_events([], query, has_before=True) == []


@pytest.mark.parametrize(
    "messages",
    [
        ("payment.declined", "order.expired"),
        ("db.connect failed", "cache.refresh failed"),
        ("dial tcp 10.0.0.1:5432: refused", "dial tcp 10.0.0.1:6379: refused"),
        ("could not connect to db.internal", "could not connect to cache.internal"),
        ('[pd.go:1] ["leader lost"] [region=1]', '[pd.go:1] ["disk full"] [region=1]'),
        ("(card declined) order 12", "(disk full) order 12"),
        ("Timeout - giving up", "Deadlock - giving up"),
    ],
)
def test_what_tells_two_errors_apart_is_not_taken_for_a_logger_or_a_value(messages):
    assert len(templates_of(f"2027-01-02 14:00:05 ERROR {text}" for text in messages)) == 2


def test_an_id_without_a_digit_is_masked_and_a_name_in_camel_case_is_not():
    names = (
        "fiqJybcXHMtWsSAQ",
        "NqsNVTtJeWRzrjHm",
        "ch_mpDkYlAnidDAUF",
        "a1",
        "kCGSDisplayDidWake",
    )
    templates = templates_of(f"ERROR lookup of {name} failed" for name in names)
    assert templates == {"lookup of <*> failed", "lookup of kCGSDisplayDidWake failed"}


def test_an_accent_is_the_same_however_it_is_composed():
    assert len(templates_of(["ERROR caf\u00e9 closed", "ERROR cafe\u0301 closed"])) == 1


@pytest.mark.parametrize(
    "field", ['"error":{"name":"%s"}', '"thrown":{"message":"%s"}', '"extra":{"error":"%s"}']
)
def test_records_with_one_message_are_told_apart_by_their_error(field):
    lines = (f'{{"level":"error","msg":"failed",{field % name}}}' for name in ("Full", "Gone"))
    assert templates_of(lines) == {"failed: Full", "failed: Gone"}


MANY_NAMES = [a + b + "kul" for a in "bcdfghjk" for b in "aeiou"]


def test_a_new_failing_route_stays_apart_from_one_with_many_names():
    paths = [
        *(f"/users/{name}/{name}" for name in MANY_NAMES),
        "/users/12",
        "/checkout",
        "/cart/add",
    ]
    assert templates_of(f'"GET {path} HTTP/1.1" 502 12' for path in paths) == {
        "GET /users/<*> 502",
        "GET /checkout 502",
        "GET /cart/add 502",
    }


def test_a_word_that_makes_an_error_is_not_passed_over_as_a_name():
    lines = [f"worker state is {name} today" for name in (*MANY_NAMES, "segfault")]
    assert events_of("\n".join(lines))[-1].level == "FATAL"
