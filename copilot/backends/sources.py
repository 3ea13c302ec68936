"""The sources of one run."""

from dataclasses import dataclass, field
from typing import Literal

from copilot.backends.catalogue import Catalogue
from copilot.backends.protocols import Deploys, Logs, Metrics, Runbooks, Source, Tracker

Kind = Literal["metrics", "logs", "deploys", "runbooks", "tickets"]
KINDS: tuple[Kind, ...] = ("metrics", "logs", "deploys", "runbooks", "tickets")


@dataclass
class Sources:
    """None stands for a kind of data that has no source."""

    catalogue: Catalogue = field(default_factory=Catalogue)
    metrics: Metrics | None = None
    logs: Logs | None = None
    deploys: Deploys | None = None
    runbooks: Runbooks | None = None
    tickets: Tracker | None = None
    demo: bool = False

    def present(self) -> dict[Kind, Source]:
        return {kind: source for kind in KINDS if (source := getattr(self, kind)) is not None}

    async def close(self) -> None:
        for source in self.present().values():
            await source.close()
