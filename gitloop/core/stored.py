"""The base of every value that is stored in a ledger."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, SerializationInfo, ValidationError

from gitloop.base.errors import NewerFormat

FORMAT = 2

Oid = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


def _redacted(text: str, info: SerializationInfo) -> str:
    return str(info.context(text)) if info.context else text


# Words for people or agents, on which no rule depends. A dump passes them through the function given as its context,
# which takes secrets out. Every other string is stored exactly as it is, or not at all.
Prose = Annotated[str, PlainSerializer(_redacted)]


class Stored(BaseModel):
    # A command pays only for the models that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)


def explain(error: ValidationError) -> str:
    """The first complaint, as `field: what was expected`."""
    first = error.errors()[0]
    field = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


def require_known_format(version: object) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"format: expected {FORMAT}")
    if version > FORMAT:
        raise NewerFormat(f"format {version}")
