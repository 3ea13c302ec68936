import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from copilot.agent.streaming import TextStream
from copilot.redaction import Redactor

REDACTOR = Redactor([r"PIN \d+ \d+ END"], ["zq open zq sesame"])


def shown(chunks):
    events = []
    stream = TextStream(REDACTOR, events.append)
    for chunk in chunks:
        stream.add(chunk)
    during = [event.text for event in events]
    stream.finish()
    return during, events[-1].text


@pytest.mark.parametrize(
    ("secret", "mark"),
    [
        ("zq open zq sesame", "zq"),
        ("PIN 7312 9954 END", "7312"),
        ("4111 1111 1111 1111", "411"),
        ("postgres://app:zqhunter2@db:5432/x", "zq"),
        ("zq.smith@example.com", "zq"),
        ('password="zq one. zq two"', "zq"),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJ6cSJ9.c2lnbmF0dXJlLXpx", "eyJ"),
        ("-----BEGIN RSA PRIVATE KEY-----\nzqMIIE\nzqAAAA\n-----END RSA PRIVATE KEY-----", "zq"),
    ],
)
@settings(max_examples=12)
@given(lead=st.integers(0, 40), size=st.integers(1, 9))
def test_no_part_of_a_secret_is_shown_however_it_is_split(secret, mark, lead, size):
    text = f"First. {'word ' * lead}{secret} {'more ' * 30}and that is all."
    during, final = shown(text[at : at + size] for at in range(0, len(text), size))
    assert during
    assert not any(mark in part for part in (*during, final))
    assert final == REDACTOR.text(text)


def test_a_sentence_is_shown_as_soon_as_it_ends():
    assert shown(["It is down", ". Because"]) == (["It is down."], "It is down. Because")
