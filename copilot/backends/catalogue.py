"""The services that exist, and the names that they go by."""

from collections.abc import Iterable

from copilot.records import Service, User


class Catalogue:
    """A fixed list of services. If it is not `complete`, a source may know other names too."""

    def __init__(self, services: Iterable[Service] = (), *, complete: bool = True) -> None:
        self.complete = complete
        self._replace(services)

    def _replace(self, services: Iterable[Service]) -> None:
        self._services = {service.name: service for service in services}
        self._spellings = {
            spelling.casefold(): service
            for service in self._services.values()
            for spelling in (*service.aliases, service.name)
        }

    def include(self, services: Iterable[Service]) -> None:
        """Add services that another source knows."""
        self._replace([*self._services.values(), *services])

    async def discover(self, *, again: bool = False) -> None:
        """Learn the services from a source unless they are known. A fixed list has no need."""

    def find(self, name: str) -> Service | None:
        """By exact name, else by name or alias in any letter case."""
        return self._services.get(name) or self._spellings.get(name.strip().casefold())

    def visible(self, user: User) -> list[Service]:
        """What this user may see, with no trace of other services among the dependencies."""
        if user.services is None:
            return list(self._services.values())
        return [
            Service(s.name, s.team, tuple(filter(user.sees, s.depends_on)), s.aliases)
            for s in self._services.values()
            if user.sees(s.name)
        ]
