"""The [agent] table."""

from typing import Literal

from pydantic import Field

from copilot.settings import Table

Engine = Literal["raw", "pydantic-ai"]


class AgentSettings(Table):
    """The budgets are for one question."""

    engine: Engine = "raw"
    max_requests: int = Field(default=8, ge=1)
    max_calls: int = Field(default=40, ge=1)
    max_tokens: int = Field(default=500_000, ge=1)
    deadline_seconds: float = Field(default=600, gt=0, allow_inf_nan=False)
