"""The config file, composed of each package's settings, and where our own files live."""

import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from copilot.agent.settings import AgentSettings
from copilot.backends import settings as backends
from copilot.cli.options import ModelOptions
from copilot.cli.places import default_config
from copilot.errors import UsageError
from copilot.providers import registry as providers
from copilot.providers.protocol import Provider
from copilot.providers.settings import ModelSettings
from copilot.records import User
from copilot.redaction import Redactor
from copilot.settings import Table, checked
from copilot.tools.permissions import Permissions, account_name
from copilot.tools.settings import ExecutorSettings

READ_KINDS = ("metrics", "logs", "deploys", "runbooks")


class RedactionSettings(Table):
    patterns: backends.Texts = ()


class Settings(backends.BackendSettings):
    model: ModelSettings = Field(default_factory=ModelSettings)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    tools: ExecutorSettings = Field(default_factory=ExecutorSettings)
    permissions: Permissions = Field(default_factory=Permissions)
    redaction: RedactionSettings = Field(default_factory=RedactionSettings)


@dataclass(frozen=True)
class Config:
    path: Path
    settings: Settings
    redactor: Redactor

    @property
    def has_sources(self) -> bool:
        return any(getattr(self.settings, kind) for kind in READ_KINDS)

    def user(self) -> User:
        return self.settings.permissions.user(account_name())

    def provider(self, options: ModelOptions) -> Provider | None:
        model = self.settings.model.choose(options.provider, options.model, options.base_url)
        if model.ca_bundle:
            bundle = self.path.parent / model.ca_bundle.expanduser()
            model = model.model_copy(update={"ca_bundle": bundle})
        return providers.open_provider(model, os.environ)

    def agent(self, options: ModelOptions) -> AgentSettings:
        return self.settings.agent.model_copy(
            update={"engine": options.engine} if options.engine else {}
        )


def load_config(given: Path | None) -> Config:
    path = Path(os.path.expanduser(given or default_config())).absolute()  # noqa: PTH111
    settings = checked(Settings, _read(path) if given or path.exists() else {}, str(path))
    secrets = [
        *providers.secret_values(settings.model, os.environ),
        *backends.secret_values(settings, os.environ),
    ]
    try:
        return Config(path, settings, Redactor(settings.redaction.patterns, secrets))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _read(path: Path) -> object:
    import tomllib

    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
