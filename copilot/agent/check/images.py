"""Keeps saved Markdown from fetching anything when it is opened.

An image's address can carry data to whoever planted it in a log. Renderers disagree about what is
code, so nothing is exempt; text that cannot hold an image is left as it is.
"""

import re

_FETCHING_ATTRIBUTE = r"(?i)(?:src|srcset|srcdoc|style|background|poster|data|href|content)\s*="


def defuse_images(markdown: str) -> str:
    """Markdown images become plain links, and HTML that could load something becomes text."""
    if "](" in markdown or "]:" in markdown:
        markdown = re.sub(r"(?<!!)!++\[", "[image: ", markdown)
    end = max((match.end() for match in re.finditer(_FETCHING_ATTRIBUTE, markdown)), default=0)
    tags_shown = re.sub(r"<(?=[A-Za-z][\w:-]*+[\s/])(?!https?://)", "&lt;", markdown[:end])
    return re.sub(r"(?i)<(?=style|script[\s>/])", "&lt;", tags_shown + markdown[end:])
