"""Choosing a provider, and what each server is sent."""

import subprocess
import sys

import pytest

from copilot.errors import ProviderError, UsageError
from copilot.providers.registry import open_provider
from copilot.providers.settings import ModelSettings
from tests.support.conversations import talk
from tests.support.model_server import KEY, PROVIDERS, ModelServer, say

pytestmark = pytest.mark.anyio
URL = "http://127.0.0.1:9"


def test_the_default_follows_the_keys():
    assert open_provider(ModelSettings(), {"ANTHROPIC_API_KEY": " "}) is None
    assert open_provider(ModelSettings(), {"OPENAI_API_KEY": "k"}).name == "openai"
    both = {"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k\n"}
    assert open_provider(ModelSettings(), both).name == "anthropic"
    assert open_provider(ModelSettings(provider="offline"), both) is None


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"provider": "anthropic"}, "set ANTHROPIC_API_KEY"),
        ({"provider": "local"}, "needs --base-url"),
        ({"provider": "local", "base_url": "localhost:11434"}, "must look like"),
        ({"provider": "local", "base_url": "http://localhost:port"}, "must look like"),
        ({"provider": "local", "base_url": URL, "api_key_env": "COPY"}, "vendor's key"),
        ({"provider": "openai", "api_key_env": "PASTED"}, "PASTED holds"),
    ],
)
def test_a_wrong_choice_is_a_usage_error(settings, complaint):
    environ = {"OPENAI_API_KEY": KEY, "COPY": KEY, "PASTED": "sk-…"}
    with pytest.raises(UsageError, match=complaint):
        open_provider(ModelSettings(**settings), environ)


def test_a_missing_ca_bundle_is_named(tmp_path):
    settings = ModelSettings(provider="local", base_url=URL, ca_bundle=tmp_path / "ca.pem")
    with pytest.raises(UsageError, match="ca_bundle"):
        open_provider(settings, {}).preload()


def test_another_provider_inherits_no_address_model_or_key():
    configured = ModelSettings(
        provider="openai", name="x", base_url=URL, api_key_env="K", attempts=2
    )
    assert configured.choose("local") == ModelSettings(provider="local", attempts=2)
    assert configured.choose(None, "y").base_url == URL


async def test_a_local_server_gets_nothing_of_the_vendors_account(tmp_path, monkeypatch):
    account = {"OPENAI_API_KEY": KEY, "OPENAI_ORG_ID": KEY, "OPENAI_ADMIN_KEY": KEY}
    account["OPENAI_CUSTOM_HEADERS"] = f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}"
    for name, value in account.items():
        monkeypatch.setenv(name, value)
    with ModelServer([say("Hi.")]) as server:
        server.env |= account
        async with talk(server, "local", tmp_path) as rig:
            assert (await rig.ask()).status == "answered"
    assert KEY not in str(server.requests[0].headers)


@pytest.mark.parametrize("name", PROVIDERS)
async def test_the_probe_checks_the_model_and_spends_nothing(name):
    with ModelServer([]) as server:
        right, wrong = (
            open_provider(server.settings(name, model=m), server.env) for m in ("scripted", "other")
        )
        assert "scripted at 127.0.0.1" in await right.probe()
        with pytest.raises(ProviderError, match="it lists scripted"):
            await wrong.probe()
        await right.close()
        await wrong.close()
    assert server.requests == []


def test_choosing_a_provider_imports_no_sdk():
    code = (
        "import sys, copilot.agent.conversation as c, copilot.providers.registry as r;"
        "r.open_provider(r.ModelSettings(), {'OPENAI_API_KEY': 'k'});"
        "sys.exit(' '.join({'openai', 'anthropic', 'httpx2', 'pydantic_ai'} & {*sys.modules}) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
