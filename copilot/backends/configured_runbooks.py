"""The `markdown` kind of runbooks: a folder."""

from copilot.backends.markdown import MarkdownRunbooks
from copilot.backends.settings import Site
from copilot.settings import Table


class Settings(Table):
    path: str


def open_runbooks(settings: Settings, site: Site) -> MarkdownRunbooks:
    return MarkdownRunbooks(site.path(settings.path), site.cache)
