import json
from datetime import timedelta

import pytest

from copilot.backends.fixtures import open_fixtures
from copilot.errors import UsageError
from tests.support.systems import NOW, ago

SERIES = {"service": "a", "metric": "lag", "start": ago(3), "step_seconds": 60, "values": [1, 2]}
DEPLOY = {"service": "a", "version": 41, "time": ago(3)}


def opened(folder, **files):
    for name, content in {"services": {"services": [{"name": "a"}]}, **files}.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / f"{name}.json").write_text(text, encoding="utf-8")
    sources, now = open_fixtures(folder)
    for source in sources.present().values():
        source.load(lambda _: None)
    return sources, now


def test_a_missing_file_is_a_missing_source(tmp_path):
    with pytest.raises(UsageError, match=r"needs a services\.json"):
        open_fixtures(tmp_path)
    sources, now = opened(tmp_path, deploys=[])
    assert (list(sources.present()), now) == (["deploys"], None)


@pytest.mark.parametrize(
    ("file", "content", "problem"),
    [
        ("services", "{", "not valid JSON"),
        ("services", [], "Input should be a valid dictionary"),
        ("services", {"now": "soon", "services": []}, "now: 'soon' is not a time"),
        ("services", {"services": [{"name": "a", "depends_on": "b"}]}, "services.0.depends_on"),
        ("services", {"services": [{"name": "a"}] * 2}, "services.1.name: 'a' is listed twice"),
        ("metrics", [{**SERIES, "step_seconds": 0}], "0.step_seconds"),
        ("metrics", [{**SERIES, "values": [1, "many"]}], "0.values.1"),
        ("metrics", [{**SERIES, "metric": "error_rate", "values": [40]}], "0.values: error_rate"),
        ("metrics", [SERIES, SERIES], "1.metric: 'lag' is given twice"),
        ("deploys", [{"service": "a", "version": "v1"}], "0.time: Field required"),
        ("runbooks", [{"path": "a.md", "title": "A"}], "0.markdown: Field required"),
    ],
)
def test_a_broken_file_is_one_line_with_the_file_and_field(tmp_path, file, content, problem):
    with pytest.raises(UsageError) as raised:
        opened(tmp_path, **{file: content})
    assert str(raised.value).startswith(f"{tmp_path / file}.json: {problem}")
    assert "\n" not in str(raised.value)


@pytest.mark.anyio
async def test_a_bom_letter_case_and_nan_change_nothing(tmp_path):
    series = {**SERIES, "service": "A", "metric": "Lag", "values": [1, float("nan"), 3, 4, 5]}
    sources, _ = opened(tmp_path, metrics="\ufeff" + json.dumps([series]), deploys=[DEPLOY])
    start = NOW - timedelta(minutes=2)
    (found,) = (await sources.metrics.series(["a"], start, NOW)).series
    assert (found.metric, found.start, found.values) == ("lag", start, [None, 3, 4])
    assert (await sources.deploys.deploys("a", NOW - timedelta(hours=1), NOW))[0].version == "41"


def test_a_dependency_that_is_not_listed_is_a_service(tmp_path):
    sources, _ = opened(tmp_path, services={"services": [{"name": "a", "depends_on": ["db"]}]})
    assert sources.catalogue.find("db")
