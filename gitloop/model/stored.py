"""The base of every value that is stored in a ledger."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

Oid = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class Stored(BaseModel):
    # A command pays only for the models that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)


def explain(error: ValidationError) -> str:
    """The first complaint, as `field: what was expected`."""
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message
