"""The [model] table."""

from pathlib import Path
from typing import Literal, Self

from pydantic import AliasChoices, Field

from copilot.settings import Table

ProviderName = Literal["anthropic", "openai", "local", "offline"]


class ModelSettings(Table):
    """None leaves a value to the provider's own default."""

    provider: ProviderName | None = None
    model: str | None = Field(
        default=None, min_length=1, validation_alias=AliasChoices("model", "name")
    )
    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    ca_bundle: Path | None = None
    effort: Literal["none", "low", "medium", "high", "xhigh", "max"] | None = None
    context_tokens: int | None = Field(default=None, ge=2000)
    max_output_tokens: int | None = Field(default=None, ge=16)
    patience_seconds: float = Field(default=15, gt=0, allow_inf_nan=False)
    """How long a server may be silent or failing before it counts as unreachable."""
    slow_seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """How long one may be silent while it shows that it is still working."""
    attempts: int = Field(default=5, ge=1, le=20)
    backoff_seconds: float = Field(default=0.5, ge=0, allow_inf_nan=False)

    def choose(
        self,
        provider: ProviderName | None = None,
        model: str | None = None,
        base_url: str | None = None,
    ) -> Self:
        """Apply a command's options. One provider's address and key never pass to another."""
        switched = provider is not None and provider != self.provider
        foreign = switched and (self.provider is not None or provider == "local")
        dropped = _OWN_TO_A_PROVIDER if self.provider else ("api_key_env",)
        given = {"provider": provider, "model": model, "base_url": base_url}
        update = dict.fromkeys(dropped if foreign else ()) | {k: v for k, v in given.items() if v}
        return self.model_copy(update=update)


_OWN_TO_A_PROVIDER = (
    "model",
    "base_url",
    "api_key_env",
    "effort",
    "context_tokens",
    "max_output_tokens",
)
