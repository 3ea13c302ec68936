import json
from zoneinfo import ZoneInfo

import pytest

from copilot.analysis.logs.recognise import looks_like_logs
from tests.support.log_index import events_of, index_of

AT = "2027-01-02 14:00:05"

# Each says "pool empty" as an error, at AT.
SAME_EVENT = [
    "2027-01-02 14:00:05,123 - app.db - ERROR - pool empty",
    "2027-01-02 14:00:05,123-ERROR-pool empty",
    "2027-01-02 14:00:05.123 | ERROR    | app.jobs:run:42 - pool empty",
    "[2027-01-02 14:00:05,123: ERROR/ForkPoolWorker-1] pool empty",
    "2027-01-02T15:00:05.123+01:00 ERROR 1 --- [shop] [exec-1] c.z.Pool   : pool empty",
    "02-Jan-2027 14:00:05.123 SEVERE [main] org.apache.catalina.Core.start pool empty",
    "[2027-01-02T14:00:05,123][ERROR][o.e.c.Monitor] [node-a] pool empty",
    "2027/01/02 14:00:05 [error] 31#31: *5 pool empty",
    "[Sat Jan 02 14:00:05.123456 2027] [proxy:error] [pid 12:tid 34] pool empty",
    "2027-01-02 15:00:05.123 CET [77] app@shop ERROR:  pool empty",
    "2027-01-02T14:00:05.000001Z 12 [ERROR] [MY-012592] [InnoDB] pool empty",
    "E, [2027-01-02T14:00:05.123456 #12] ERROR -- : pool empty",
    "[2027-01-02 14:00:05] production.ERROR: pool empty",
    "2027-01-02 09:00:05.123 -05:00 [ERR] pool empty",
    "[Nest] 12  - 01/02/2027, 2:00:05 PM   ERROR [Handler] pool empty",
    "E0102 14:00:05.123456       1 pool.go:12] pool empty",
    "01-02 14:00:05.811  1702  2395 E pool empty",
    "[error] 2027-01-02 14:00:05 pool empty",
    "ERROR 1798898405 pool empty",
    "web-1 1798898405123 ERROR pool empty",
    "[worker] 1798898405.123456 error: pool empty",
    "mail worker 1798898405 ERROR pool empty",
    "api-7d9f8b-x2k4p api 2027-01-02T14:00:05Z ERROR pool empty",
    'api-7d9f8b-x2k4p api {"level":"error","time":"2027-01-02T14:00:05Z","msg":"pool empty"}',
    "2027-01-02 23:00:05 Asia/Tokyo ERROR pool empty",
    "2027-01-02T16:00:05+2:00 ERROR pool empty",
    "ERROR[01-02|14:00:05.123] pool empty",
    "2027-01-02T14:00:05Z E! [outputs.db] pool empty",
    "2027-01-02 14:00:05.123: E core/pool.cc:12] pool empty",
    "[E 2027-01-02 14:00:05.123 ServerApp] pool empty",
    "[2027-01-02T14:00:05Z ERROR shop::db] pool empty",
    "2027-01-02 14:00:05,123;app;ERROR;pool empty",
    "timestamp='2027-01-02T14:00:05Z' level='error' event='pool empty'",
    '{"time":"2027-01-02T14:00:05Z","level":"ERROR+2","msg":"pool empty","error":"0"}',
    '{"L":"ERROR","T":"2027-01-02T14:00:05Z","M":"pool empty"}',
    '{"logtime":"2027-01-02T14:00:05Z","sev":"ERROR","msg":"pool empty"}',
    '{"_source":{"@timestamp":"2027-01-02T14:00:05Z","level":"error","message":"pool empty"}}',
    '{"text":"x","record":{"level":{"name":"ERROR"},"message":"pool empty","time":1798898405}}',
    "2027-01-02T14:00:05.856Z\terror\tdb/pool.go:128\tpool empty",
    "2027-01-02 14:00:05 \x1b[31mERROR\x1b[0m pool empty",
    'time="2027-01-02T14:00:05Z" level=error msg="pool empty" user=kim',
    "ts=2027-01-02T14:00:05Z level=error pool empty",
    '{"level":"error","ts":1798898405.12,"msg":"pool empty"}',
    '{"level":50,"time":1798898405120,"pid":1,"msg":"pool empty"}',
    '{"levelno":40,"created":1798898405.5,"message":"pool empty"}',
    '{"@timestamp":"2027-01-02T14:00:05Z","log":{"level":"error"},"message":"pool empty"}',
    '{"__REALTIME_TIMESTAMP" : "1798898405000001", "PRIORITY" : "3", "MESSAGE" : "pool empty"}',
    '{"t":{"$date":"2027-01-02T14:00:05.123+00:00"},"s":"E","msg":"pool empty"}',
    '{"log":"\\u001b[31mERROR\\u001b[0m pool empty\\n","time":"2027-01-02T14:00:05.2Z"}',
    '2027-01-02T14:00:05.000000001Z stderr F {"level":"error","msg":"pool empty"}',
    'Jan  2 14:00:05 web app[12]: {"level":"error","msg":"pool empty"}',
    "api-1  | 2027-01-02T14:00:05.584725130Z ERROR:root:pool empty",
    "[pod/api-7d9f/api] 2027-01-02T14:00:05.604390676Z E0101 01:02:03.4 1 a.go:2] pool empty",
]


@pytest.mark.parametrize("line", SAME_EVENT)
def test_one_event_reads_the_same_in_every_format(line):
    assert events_of(line) == [("ERROR", "pool empty", AT)]


def test_formats_may_be_mixed_in_one_stream():
    events = events_of("\n".join(SAME_EVENT * 3), block_lines=7)
    assert events == [("ERROR", "pool empty", AT)] * len(SAME_EVENT) * 3


@pytest.mark.parametrize(
    "line",
    [
        '10.0.0.1 - kim [02/Jan/2027:14:00:05 +0000] "GET /pay/12?x=1 HTTP/1.1" {} 200 "-" "curl"',
        '[2027-01-02T14:00:05.000Z] "GET /pay/12 HTTP/1.1" {} UF 0 91 3 - "-" "curl/8"',
        '[GIN] 2027/01/02 - 14:00:05 | {} |    1.2ms |  10.0.0.1 | GET      "/pay/12"',
        "2027-01-02 14:00:05 10.0.0.1 GET /pay/12 - 443 - 1.2.3.4 Mozilla - {} 0 0 12",
        '2027-01-02 14:00:05 INFO 10.0.0.1:3764 - "GET /pay/12 HTTP/1.1" {} OK',
        "2027-01-02 14:00:05 {} GET /pay/12 (10.0.0.1) 12.3ms",
        "2027-01-02 14:00:05 INFO GET /pay/12 -> {} (12ms)",
        "1798898405.123    210 10.0.0.1 TCP_MISS/{} 4012 GET http://shop/pay/12 - DIRECT/1.2.3.4",
        '{{"time":"2027-01-02T14:00:05Z","request":"GET /pay/12 HTTP/1.1","status":{}}}',
    ],
)
def test_a_server_error_among_requests_is_an_error(line):
    events = events_of("\n".join(line.format(status) for status in (200, 503, 200, 500, 0, 502)))
    assert [event.level == "ERROR" for event in events] == [False, True, False, True, False, True]
    assert events[1] == ("ERROR", "GET /pay/<*> 503", AT)


def test_a_first_line_without_a_status_does_not_hide_later_ones():
    lines = [f'"GET /a HTTP/1.1" {status} 0' for status in (0, 503)]
    assert [event.level for event in events_of("\n".join(lines))] == ["WARN", "ERROR"]


def test_numeric_levels_survive_a_time_with_the_same_digits():
    line = '{{"time":"2027-01-02T14:30:30.030Z","pid":30,"level":{},"msg":"x"}}'
    events = events_of("\n".join(map(line.format, (30, 20, 40, 50, 60))))
    assert [event.level for event in events] == ["INFO", "DEBUG", "WARN", "ERROR", "FATAL"]


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("Out of memory: Killed process 123 (java)", "ERROR"),
        ("panic: boom", "FATAL"),
        ("could not reach the broker", "ERROR"),
        ("Tests: 12 passed, 0 failed", "INFO"),
        ("Tests: 12 passed, 3 failed", "ERROR"),
        ("sync finished with no error", "INFO"),
        ("dial tcp: lookup db: no such host", "ERROR"),
        ("/bin/sh: 1: serve: not found", "ERROR"),
        ("GET /pay/12 - 512 bytes", "INFO"),
        ('10.0.0.1 - - [02/Jan/2027:14:00:05 +0000] "-" 502 0 "-" "-"', "ERROR"),
        ("method=GET path=/pay code=503 took=12ms", "ERROR"),
        ("served /static/error.html", "INFO"),
        ("2027-01-02 14:00:05 [config] ERROR bad value", "ERROR"),
        ("2027-01-02 14:00:05 INFO retry after an error", "INFO"),
        ('{"PRIORITY":"6","MESSAGE":"panic: boom"}', "FATAL"),
        ('{"msg":"sync","error":"disk full"}', "ERROR"),
    ],
)
def test_a_line_is_classed_by_its_content_only_if_it_states_no_level(line, level):
    assert events_of(line)[0].level == level


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("1798898405", AT),
        ("1798898405123", AT),
        ("1798898405123456789", AT),
        ("1.7988984051e+09", AT),
        ("Sat, 02 Jan 2027 14:00:05 GMT", AT),
        ("Sat Jan  2 06:00:05 PST 2027", AT),
        ("20270102T140005Z", AT),
        ("2027-01-02 19:30:05 +0530", AT),
        ("2027-01-02 15:00:05", AT),
        ("2027-07-02 16:00:05", "2027-07-02 14:00:05"),
        ("02.01.2027 15:00:05", AT),
        ("25/12/2026 15:00:05", "2026-12-25 14:00:05"),
        ("1/2/2027 12:00:05 AM", "2027-01-01 23:00:05"),
        ("Dec 31 15:00:05", "2026-12-31 14:00:05"),
        ("Jan  2 15:00:05", AT),
        ("2027-13-45 15:00:05", None),
    ],
)
def test_times(stamp, time):
    assert events_of(f"{stamp} ERROR boom", zone=ZoneInfo("Europe/Berlin"))[0].time == time


def test_times_whose_width_varies():
    stamps = ["14:00:05.1Z", "14:00:06Z", "15:00:07.123456+01:00", "14:00:08.12Z"]
    lines = [json.dumps({"id": 10**n, "ts": f"2027-01-02T{s}"}) for n, s in enumerate(stamps)]
    assert [event.time[-8:] for event in events_of("\n".join(lines))] == [
        f"14:00:0{second}" for second in (5, 6, 7, 8)
    ]


def test_an_error_does_not_hide_in_a_broken_document():
    text = '{\n  "padding": "' + "x " * 2000 + '",\n  "error": "disk full",\n}'
    assert "ERROR" in {event.level for event in events_of(text)}


def test_only_a_clean_exit_is_no_error():
    events = events_of("\n".join(f"worker exited with code {code}" for code in (0, 137, 0)))
    assert [event.level for event in events] == ["INFO", "ERROR", "INFO"]


@pytest.mark.parametrize("block_lines", [1, 1000])
@pytest.mark.parametrize(
    ("dates", "days", "guess"),
    [
        ("02/05/2026 02/05/2026 13/05/2026", "05-02 05-02 05-13", None),
        ("2/5/2026 13/5/2026", "05-02 05-13", None),
        ("05/02/2026 05/13/2026", "05-02 05-13", None),
        ("01/05/2026 02/05/2026 03/05/2026", "05-01 05-02 05-03", "day first"),
        ("05/01/26 05/13/26", "05-01 05-13", None),
        ("12/05/26 13/05/26", "05-12 05-13", "day first"),
        ("26/05/12 26/05/13", "05-12 05-13", "year first"),
        ("05/13/2026 14/05/2026", "05-13 05-14", "month first"),
    ],
)
def test_all_the_dates_of_a_log_tell_their_order(dates, days, guess, block_lines):
    text = "\n".join(f"{date} 14:00:05Z ERROR boom" for date in dates.split())
    times = [event.time for event in events_of(text, block_lines=block_lines)]
    assert times == [f"2026-{day} 14:00:05" for day in days.split()]
    notes = index_of(text, block_lines=block_lines).notes()
    assert guess in notes[0] if guess else notes == []


def test_a_date_is_not_read_into_the_future_if_it_need_not_be():
    assert events_of("02/01/2027 14:00:05 ERROR boom")[0].time == AT


def test_assumptions_are_stated():
    assert "Europe/Berlin" in index_of(f"{AT} x", zone=ZoneInfo("Europe/Berlin")).notes()[0]
    assert "month first" in index_of("01/02/2027 14:00:05 x").notes()[0]
    assert index_of("2027-01-02T14:00:05Z x").notes() == []


@pytest.mark.parametrize(
    "line", ["certificate expired on 2024-08-03 17:00:08", "ERROR order 1798898405 not found"]
)
def test_a_time_inside_a_message_is_not_the_time_of_the_line(line):
    assert events_of(line)[0].time is None


def test_batches_documents_and_cut_lines_are_opened():
    records = [
        {"timeUnixNano": "1798898405000000000", "severityNumber": n, "body": {"stringValue": text}}
        for n, text in ((9, "started"), (17, "pool empty"))
    ]
    batch = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    expected = [("INFO", "started", AT), ("ERROR", "pool empty", AT)]
    assert events_of(json.dumps(batch)) == events_of(json.dumps(batch, indent=2)) == expected
    cut = ['P {"level":"error","msg":"pool', 'F  empty"}']
    assert events_of("\n".join(f"2027-01-02T14:00:05Z stdout {p}" for p in cut)) == expected[1:]


@pytest.mark.parametrize(
    ("text", "is_logs"),
    [
        ("why is booking-api failing?", False),
        ("booking-api is slow since 14:00", False),
        ("Error rate is up on checkout.\nWhat changed at 2027-01-02 14:00?", False),
        ("what does this mean:\nERROR pool empty", False),
        ("ERROR pool empty", True),
        ("panic: boom", True),
        (SAME_EVENT[-1], True),
        ('{"level":30,"msg":"hi"}', True),
        ("starting\n" * 20, True),
    ],
)
def test_logs_are_told_from_a_question(text, is_logs):
    assert looks_like_logs(text) is is_logs
