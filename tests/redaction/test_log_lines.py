import json

import pytest

from copilot.redaction import Redactor
from tests.support.commands import inline
from tests.support.secret_lines import KEPT, SECRETS


def leaks(secret, text):
    return secret[:8] in text or secret[-8:] in text


@pytest.mark.parametrize(("line", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_the_secret_goes(line, secret):
    assert not leaks(secret, Redactor().text(line.replace("§", secret)))


@pytest.mark.parametrize("line", KEPT)
def test_the_line_stays_whole(line):
    assert Redactor().text(line) == line


@pytest.mark.parametrize("start", range(0, len(SECRETS), 15))
def test_no_sample_or_template_shows_a_secret(tmp_path, start):
    cases = SECRETS[start : start + 15]  # one page of signatures
    log = tmp_path / "app.log"
    lines = (f"2026-01-02T10:00:00Z ERROR {line.replace('§', secret)}\n" for line, secret in cases)
    log.write_text("".join(lines), encoding="utf-8")
    result = inline("logs", "--logs", str(log), "--level", "ALL", "--json", "--no-stdin").json
    shown = json.dumps(result, ensure_ascii=False)
    assert shown.count('"template"') == len(cases)
    assert [line for line, secret in cases if leaks(secret, shown)] == []


def test_nested_fields_of_a_record_are_not_shown(tmp_path):
    secret = "Zq8xKp3vTw9m"
    fields = {"tokens": [secret, secret], "password": {"current": secret}, "auth": ["sam", secret]}
    log = tmp_path / "app.log"
    log.write_text(json.dumps({"level": "error", "msg": "login failed", **fields}))
    shown = json.dumps(inline("logs", "--logs", str(log), "--json", "--no-stdin").json)
    assert "login failed" in shown
    assert not leaks(secret, shown)
