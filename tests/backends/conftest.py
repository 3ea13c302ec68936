import os
from contextlib import AsyncExitStack

import pytest

from copilot.backends.registry import open_configured
from copilot.backends.settings import BackendSettings
from copilot.settings import checked
from tests.support import servers


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """Every server here is on loopback, and no request may leave through the developer's proxy."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
async def configure(tmp_path):
    """Opens sources from config tables, as the CLI does, and closes them afterwards."""
    async with AsyncExitStack() as stack:

        def configure(*, now=None, environ=(), **tables):
            settings = checked(BackendSettings, tables, "config.toml")
            variables = {name: os.environ[name] for name in ("PATH", "HOME")} | dict(environ)
            places = {"origin": "config.toml", "base": tmp_path, "cache": tmp_path / "cache"}
            sources = open_configured(settings, variables, now=now, **places)
            stack.push_async_callback(sources.close)
            return sources

        yield configure


@pytest.fixture(scope="session")
def opensearch():
    with servers.or_skip(), servers.opensearch() as client:
        yield client


@pytest.fixture(scope="session")
def gitea():
    with servers.or_skip(), servers.gitea() as server:
        yield server


@pytest.fixture(scope="session")
def cluster():
    with servers.or_skip(), servers.kubernetes() as cluster:
        yield cluster
