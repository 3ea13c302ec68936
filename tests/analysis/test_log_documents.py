import json

import pytest

from tests.support.log_index import Seen, events_of, index_of

GCLOUD = [
    {
        "resource": {"labels": {"pod": "api"}, "seen": ["2027-01-02T13:00:00Z", 1798898400]},
        "severity": severity,
        "textPayload": text,
        "timestamp": f"2027-01-02T14:00:0{second}Z",
    }
    for second, (severity, text) in enumerate(
        [("INFO", "ok"), ("ERROR", "db gone"), ("WARNING", "child said level=warn msg=slow")]
    )
]
AWS = [
    {"logStreamName": "s", "timestamp": 1798898400000 + 1000 * second, "message": text}
    for second, text in enumerate(["INFO ok", "ERROR db gone", "2027-01-02 14:00:02 WARN slow"])
]
DOCUMENTS = [
    (GCLOUD, GCLOUD),
    (GCLOUD, {"entries": GCLOUD, "nextPageToken": "a"}),
    (AWS, {"events": AWS, "searchedLogStreams": [{"logStreamName": "s"}]}),
    (AWS, {"took": 3, "hits": {"hits": [{"_source": record} for record in AWS]}}),
]


def one_a_line(records):
    return events_of("\n".join(map(json.dumps, records)))


@pytest.mark.parametrize("indent", [None, 1, 2, 4, "\t"])
@pytest.mark.parametrize(("records", "document"), DOCUMENTS)
def test_a_document_reads_as_its_records_do_one_a_line(records, document, indent):
    events = events_of(json.dumps(document, indent=indent), block_lines=5)
    assert events == one_a_line(records)
    assert [event.level for event in events] == ["INFO", "ERROR", "WARN"]
    assert all(event.time for event in events)


def test_indented_records_in_a_row():
    text = "\n".join(json.dumps(record, indent=2) for record in GCLOUD)
    assert events_of(text) == one_a_line(GCLOUD)


@pytest.mark.parametrize(("records", "document"), DOCUMENTS)
def test_a_document_that_is_cut_off_keeps_its_whole_records(records, document):
    text = json.dumps(document, indent=2)
    assert set(one_a_line(records[:2])) <= set(events_of(text[: text.index("slow")]))


def test_a_record_that_lists_others_stays_one_event():
    (event,) = events_of(json.dumps({"level": "error", "msg": "batch lost", "events": AWS}))
    assert event.template == "batch lost"


@pytest.mark.parametrize(
    "line",
    [
        "2027-01-02T14:00:00Z INFO a\r2027-01-02T14:00:01Z ERROR db gone\rINFO b",
        "2027-01-02 14:00:01 INFO copying 10%\r 50%\rERROR db gone\r",
        "\r2027-01-02 14:00:01 ERROR db gone",
        "api-1  | 10%\r2027-01-02 14:00:01 ERROR db gone\r   \r",
        "2027-01-02T14:00:01Z stderr P 10%\rERROR db\n2027-01-02T14:00:01Z stderr F  gone",
        '10%\r{"time":"2027-01-02T14:00:01Z","level":"error","msg":"db gone"}',
        'level=info msg=a\rtime=2027-01-02T14:00:01Z level=error msg="db gone"\rlevel=info msg=b',
    ],
)
def test_an_error_does_not_hide_behind_a_carriage_return(line):
    errors = [event for event in events_of(f"INFO a\n{line}\nINFO b") if event.level != "INFO"]
    assert errors == [Seen("ERROR", "db gone", "2027-01-02 14:00:01")]


def test_nor_does_it_inside_a_containers_record():
    (event,) = events_of(json.dumps({"log": "INFO 10%\rERROR db gone\n"}))
    assert event.level == "ERROR"


def test_a_trace_may_start_after_a_progress_bar():
    trace = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1'
    assert events_of(f"10%\r20%\r{trace}")[2:] == events_of(trace)


def test_a_split_line_is_annotated_whole_with_its_worst_event():
    index = index_of("INFO a\rERROR db gone\rINFO b\nERROR db gone")
    split, plain, _ = b"".join(index.annotated()).split(b"\n")
    assert split == plain.split(b"\t")[0] + b"\tINFO a\rERROR db gone\rINFO b"
