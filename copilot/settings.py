"""The base of every package's settings, and how a wrong value is reported."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from copilot.errors import UsageError

Model = TypeVar("Model", bound=BaseModel)


class Table(BaseModel):
    """A table of the config file. An unknown key is an error, so that a typo is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def first_problem(error: ValidationError, *prefix: str) -> str:
    """The field and what is wrong with it. The value is left out, as it may be a secret."""
    problem = error.errors()[0]
    field = ".".join(str(part) for part in (*prefix, *problem["loc"]))
    unknown = problem["type"] == "extra_forbidden"
    reason = "unknown key" if unknown else problem["msg"].removeprefix("Value error, ")
    return f"{field}: {reason}" if field else reason


def checked(model: type[Model], data: object, origin: str, *prefix: str) -> Model:
    """Validate `data`, or raise one line that names the file and the field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"{origin}: {first_problem(error, *prefix)}") from None
