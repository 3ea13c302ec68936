"""Tickets as GitHub issues."""

import re
from types import MappingProxyType
from urllib.parse import urlsplit

from pydantic import field_validator

from copilot.backends.forge import Forge, ForgeSettings
from copilot.records import Json


class Settings(ForgeSettings):
    url: str = "https://api.github.com"

    @field_validator("url")
    @classmethod
    def _the_api(cls, url: str) -> str:
        if urlsplit(url).hostname == "github.com":
            raise ValueError("leave it out for github.com; Enterprise Server's ends in /api/v3")
        return url


class GitHub(Forge):
    product = "GitHub"
    headers = MappingProxyType({"Accept": "application/vnd.github+json"})
    page_size = MappingProxyType({"per_page": 100})
    author_filter = "creator"

    async def fields(self, title: str, labels: list[str]) -> Json:
        # A title cannot be fenced. An invisible joiner keeps a name in it from being a mention.
        return {"title": re.sub(r"(?<!\w)@(?=\w)", "@\u2060", title), "labels": labels}
