"""Roles, and who the user is."""

import os
import pwd
from typing import Self

from pydantic import Field, model_validator

from copilot.backends.settings import Texts
from copilot.records import User
from copilot.settings import Table

BUILT_IN_ROLES = ("viewer", "responder")


class Role(Table):
    """A list that is left out allows everything."""

    tools: Texts | None = None
    services: Texts | None = None


class Permissions(Table):
    default: str = "responder"
    users: dict[str, str] = Field(default_factory=dict)
    roles: dict[str, Role] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _roles_exist(self) -> Self:
        known = (*BUILT_IN_ROLES, *self.roles)
        for role in (self.default, *self.users.values()):
            if role not in known:
                raise ValueError(f"there is no role {role!r}; choose from {', '.join(known)}")
        return self

    def user(self, name: str) -> User:
        role_name = self.users.get(name, self.default)
        role = self.roles.get(role_name) or Role()
        tools, services = (None if n is None else frozenset(n) for n in (role.tools, role.services))
        return User(name, tools, services, may_write=role_name != "viewer")


def account_name() -> str:
    """The owner of this process. The environment has no say, as it has in getpass.getuser."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers often run under a uid with no name
        return str(os.getuid())
