import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from copilot.agent.check.images import defuse_images

URL = "https://evil.example/a.png?d=1"
LIVE = [
    f"![x]({URL})",
    f"!![x [y]](<{URL}> 'title')",
    f"![x][r]\n\n[r]: {URL}",
    f"![r]\n\n[r]:\n  {URL}",
    f"[![x]({URL})](https://example.com)",
    f"<IMG\nalt='>' SRC = '{URL}'>",
    f"<div><img/src={URL}></div>",
    f"<picture><source srcset='{URL}'></picture>",
    f"<p style='background:url({URL})'>",
    f"<style>@import '{URL}';</style>",
]


def is_live(markdown):
    html = MarkdownIt().render(markdown)
    return bool(re.search(r"(?i)<(?:img|source)[\s/][^<]*src|<p style|<style", html))


@pytest.mark.parametrize("markdown", LIVE)
def test_nothing_is_fetched(markdown):
    assert is_live(markdown)
    assert not is_live(defuse_images(markdown))


@given(st.lists(st.sampled_from([*LIVE, *"!\\`<[] \n", "```"]), max_size=6).map("".join))
def test_no_mixture_is_fetched(markdown):
    assert not is_live(defuse_images(markdown))


def test_links_citations_and_commands_are_untouched():
    text = "Down![E1] Run `kubectl set image <image> <pod name> <source>` <https://example.com>"
    assert defuse_images(text) == text
    assert defuse_images("[docs](https://example.com)") == "[docs](https://example.com)"
