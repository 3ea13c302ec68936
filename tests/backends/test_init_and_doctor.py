import io
import re
import stat
import tomllib
from datetime import UTC, datetime

import pytest

from copilot.backends.registry import BACKENDS
from copilot.cli.config import load_config
from copilot.cli.data import open_config_sources
from copilot.cli.interview import TOPICS
from copilot.cli.places import default_config
from tests.support import web
from tests.support.commands import inline, write_config
from tests.support.fake_loki import FakeLoki
from tests.support.model_server import ModelServer


@pytest.fixture
def init(monkeypatch):
    def init(*answers, options=()):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{text}\n" for text in answers)))
        return inline("init", *options)

    return init


def test_answers_become_a_private_config_and_wrong_ones_are_asked_again(
    init, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    ran = init(
        "",
        *("graphite", "prometheus", "no-scheme", "", ""),
        *("Prometheus", "", "http://127.0.0.1:1", "istio", "hunter2", "PROM_TOKEN"),
        *("files", 'my "logs"\\é'),
    )
    path = default_config()
    assert (ran.code, ran.out) == (0, f"{path}\n")
    assert tomllib.loads(path.read_text()) == {
        "metrics": {
            "kind": "prometheus",
            "url": "http://127.0.0.1:1",
            "preset": "istio",
            "token_env": "PROM_TOKEN",
        },
        "logs": {"kind": "files", "path": str(tmp_path / 'my "logs"\\é')},
    }
    assert "metrics.url" in ran.err
    assert "hunter2" not in ran.err + path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_an_existing_config_is_kept_unless_forced(init, tmp_path):
    path = write_config(tmp_path, "# mine")
    refused = init(options=["--config", path])
    assert (refused.code, "--force" in refused.err, path.read_text()) == (2, True, "# mine")
    assert init("anthropic", options=["--config", path, "--force", "--no-input"]).code == 0
    assert tomllib.loads(path.read_text()) == {}


def test_the_examples_work_once_uncommented(init):
    init()
    path = default_config()
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text()))
    assert len(open_config_sources(load_config(None)).present()) == 5


def test_every_kind_can_be_chosen_and_its_examples_are_accepted(init):
    assert {t.table: set(t.kinds) for t in TOPICS[1:]} == {k: set(v) for k, v in BACKENDS.items()}
    for position, topic in enumerate(TOPICS):
        for kind, keys in topic.kinds.items():
            init(*[""] * position, kind, *(key.example for key in keys), options=["--force"])
            assert len(tomllib.loads(default_config().read_text())[topic.table]) == 1 + len(keys)


def checks(*options):
    ran = inline("doctor", "--json", *options)
    return ran.code, {check["name"]: (check["status"], check["detail"]) for check in ran.json}


def test_with_no_config_doctor_points_to_init():
    ran = inline("doctor")
    assert ran.code == 0
    assert "`copilot init`" in ran.out
    assert "demo data" in ran.out


def test_doctor_names_every_fault_and_shows_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGS_TOKEN", "hunter2-hunter2")
    monkeypatch.delenv("UNSET", raising=False)
    with web.serve(
        lambda request: (401, request.headers.get("authorization", "").split()[-1:])
    ) as server:
        text = f"""
            metrics = {{ kind = "prometheus", url = "{server.url}" }}
            logs = {{ kind = "loki", url = "{server.url}", token_env = "LOGS_TOKEN" }}
            deploys = {{ kind = "git", path = "missing" }}
            runbooks = {{ kind = "markdown", path = "missing" }}
            tickets = {{ kind = "gitea", url = "{server.url}", repo = "a/b", token_env = "UNSET" }}
        """
        code, found = checks("--config", write_config(tmp_path, text), "--provider", "anthropic")
    fixes = {
        "model": "ANTHROPIC_API_KEY",
        "metrics": "token_env",
        "logs": "401",
        "deploys": "missing",
        "runbooks": "missing",
        "tickets": "UNSET",
    }
    assert code == 1
    for name, fix in fixes.items():
        assert (found[name][0], fix in found[name][1]) == ("fail", True), found[name]
    assert "hunter2" not in str(found)


@pytest.mark.parametrize(
    ("names", "status"), [(["api"], "ok"), (["api", "edi"], "warn"), (["edi"], "fail")]
)
def test_doctor_checks_that_the_logs_know_the_services(tmp_path, names, status):
    loki = FakeLoki()
    loki.push(datetime.now(UTC), "started", service_name="api")
    with web.serve(loki) as server:
        text = f'[logs]\nkind = "loki"\nurl = "{server.url}"\n' + "".join(
            f"[services.{n}]\n" for n in names
        )
        code, found = checks("--config", write_config(tmp_path, text))
    assert (found["logs"][0], code) == (status, int(status == "fail"))


def test_doctor_checks_the_model_without_asking_it_anything():
    with ModelServer([]) as server:
        code, found = checks(*server.options("local"))
    assert (code, found["model"][0], server.requests) == (0, "ok", [])


@pytest.mark.parametrize(
    "reply", [(503, b"down"), (200, b"<html>Sign in</html>"), (200, {}), web.HANG_UP]
)
@pytest.mark.parametrize(
    ("table", "command"),
    [
        ('[metrics]\nkind = "prometheus"', ["health"]),
        ('[metrics]\nkind = "prometheus"', ["health", "api"]),
        ('[logs]\nkind = "opensearch"', ["logs", "api"]),
        ('[logs]\nkind = "loki"', ["logs", "api"]),
    ],
)
def test_a_broken_server_is_never_healthy_or_empty(tmp_path, monkeypatch, reply, table, command):
    monkeypatch.setattr("copilot.tools.reads.BACKOFF_SECONDS", 0)
    with web.serve(lambda request: reply) as server:
        config = write_config(tmp_path, f'{table}\nurl = "{server.url}"')
        ran = inline(*command, "--config", config, "--json", "--no-stdin")
    assert ran.code != 0
    assert server.url in ran.json["error"]
