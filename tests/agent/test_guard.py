import pytest

from copilot.agent.guard import UnusableReplyError, check
from copilot.providers.turns import ModelTurn, Reply
from copilot.records import ToolSpec

TOOLS = [ToolSpec("query_logs", "", {})]


def reply(text, **tokens):
    return Reply(ModelTurn(text, ()), "clean", tokens=tokens)


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "query_logs"',
        'I will call {"name": "made_up", "arguments": {}} now.',
        '[E1] I need more:\n```json\n{\n  "name": "query_logs",\n  "parameters": {}}\n```',
        '<tool_response>\n{"evidence":"E2"}',
        "[TOOL_CALLS]query_logs",
        "<function=query_logs>",
        'query_logs(service="api")',
        '{"query_logs": {"service": "api"}}',
        '{"type": "function", "function": {"name": "query_logs"}}',
    ],
)
def test_a_call_written_as_text_is_no_answer(text):
    with pytest.raises(UnusableReplyError, match="as text"):
        check(reply(text), TOOLS, 100)


@pytest.mark.parametrize(
    "text",
    [
        "I can read logs with query_logs (errors by default).",
        'A log line says `{"name": "query_logs", "arguments": {}}`, which I ignored [E1].',
        'I ran query_logs(service="api") and found nothing [E1].',
        'The payload was:\n{"name": "Ada", "age": 36}',
    ],
)
def test_an_answer_may_speak_of_tools(text):
    assert check(reply(text), TOOLS, 100) is None


def test_a_reply_that_used_every_token_was_cut_off_whatever_the_server_says():
    with pytest.raises(UnusableReplyError, match="cut off"):
        check(reply("The cause is", output_tokens=100), TOOLS, 100)
