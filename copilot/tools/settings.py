"""The [tools] table."""

from pydantic import Field

from copilot.settings import Table


class ExecutorSettings(Table):
    timeout_seconds: float = Field(default=5, gt=0, le=600)
