"""JSON and YAML files as people and models save them, read into models. Errors name the file, line and field."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

from gitloop.base.errors import BadInput
from gitloop.base.text import listing, one_line
from gitloop.core.stored import Stored

SIZE_LIMIT = 1 << 20
DEPTH_LIMIT = 32
# Counted with every alias expanded.
VALUE_LIMIT = 100_000

# A place in a document: ("nodes", 2, "id").
Place = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)

_FENCE = re.compile(r"(?ms)^(`{3,}|~{3,})[ \t]*(\w*)[^\n]*\n(.*?)^\1[ \t]*$")
_EXPECTED = {"tuple_type": "a list", "list_type": "a list", "model_type": "a mapping", "string_type": "text"}


class Form(Stored):
    """Part of a document. Names and choices may have any letter case, an empty field counts as absent, one item may
    stand for a list of one, and unknown fields are kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        fields = _fields(cls)
        tidy = {}
        for key, value in data.items():
            name, is_list, choices = fields.get(_plain(key), (key, False, {}))
            if name in tidy:
                raise ValueError(f"{name} is given twice")
            if isinstance(info.context, Source) and _plain(key) != _plain(name):
                info.context.synonyms.setdefault(name, []).append(key)
            if isinstance(value, str):
                choice = choices.get(re.sub("['\u2019]", "", value.strip().lower()), value)
                tidy[name] = [choice] if is_list else choice
            elif value is not None:
                tidy[name] = value
        return tidy

    def has_extra(self, name: str) -> bool:
        """Return True if this unknown field was given, in any spelling."""
        return _plain(name) in map(_plain, self.model_extra or ())


def short_for(field: str, written: Any) -> BeforeValidator:
    """Let a value that is no mapping stand for this one field. `written` is what the schema allows."""
    return BeforeValidator(lambda value: value if isinstance(value, dict) else {field: value}, written)


@cache
def _fields(model: type[BaseModel]) -> dict[str, tuple[str, bool, dict[str, str]]]:
    fields = {}
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        choices = {str(arg).lower(): arg for kind in kinds if get_origin(kind) is Literal for arg in get_args(kind)}
        for spelling in getattr(field.validation_alias, "choices", None) or [field.alias or name]:
            fields[_plain(spelling)] = field.alias or name, get_origin(field.annotation) in (tuple, list), choices
    return fields


def _plain(key: str) -> str:
    """Return the key in one spelling, so that dependsOn, depends-on and Depends_On all match depends_on."""
    return re.sub(r"[-_ ]", "", key).lower()


def _plain_place(place: Place) -> Place:
    return tuple(_plain(part) if isinstance(part, str) else part for part in place)


class Source:
    """Where each value of one file stands."""

    def __init__(self, name: str, hint: str) -> None:
        self.name, self.hint = name, hint
        self.lines: dict[Place, int] = {(): 1}
        # The other names by which this file calls a field, such as `tasks` for `nodes`.
        self.synonyms: dict[str | int, list[str]] = {}

    def _as_written(self, place: Place) -> Place:
        found: Place = ()
        for part in place:
            names = (part, *self.synonyms.get(part, ()))
            found += (next((name for name in names if _plain_place((*found, name)) in self.lines), part),)
        return found

    def at(self, *place: str | int) -> str:
        """Return FILE:LINE of that value or, if it is absent, of what should hold it."""
        place = _plain_place(self._as_written(place))
        known = (place[:length] for length in range(len(place), -1, -1) if place[:length] in self.lines)
        return f"{self.name}:{self.lines[next(known)]}"

    def describe(self, place: Place, problem: str = "") -> str:
        parts = (f"[{part}]" if isinstance(part, int) else f".{one_line(part, 40)}" for part in self._as_written(place))
        return ": ".join(filter(None, (self.at(*place), "".join(parts).lstrip("."), problem)))

    def refuse(self, line: int, problem: str) -> BadInput:
        return BadInput(f"{self.name}:{line}: {problem}", self.hint)


class Document(NamedTuple, Generic[M]):
    value: M
    # Each as "FILE:LINE: field".
    unknown: tuple[str, ...]
    source: Source


def load(model: type[M], text: str, name: str, hint: str = "correct the file, and try again") -> Document[M]:
    """Read `text` into `model`, or raise BadInput.

    `name` is the file's, for messages. Plain values reach `model` as text, so the id 1.10 stays 1.10.
    """
    source = Source(name, hint)
    if len(text) > SIZE_LIMIT:
        raise BadInput(f"{name} is longer than {SIZE_LIMIT:,} characters", "shorten it")
    text = _unfenced(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")), source)
    data = _parse(text, source)
    if data is None:
        raise source.refuse(1, "it is empty")
    try:
        value = model.model_validate(data, context=source)
    except ValidationError as error:
        problems = [source.describe(problem["loc"], _expected(problem)) for problem in error.errors()[:10]]
        raise BadInput("\n".join(problems), hint) from error
    return Document(value, tuple(map(source.describe, _unknown(value, ()))), source)


def _expected(error: Any) -> str:
    if error["type"] == "missing":
        return "this field is required"
    wanted = _EXPECTED.get(error["type"])
    message = f"expected {wanted}" if wanted else error["msg"].removeprefix("Value error, ")
    given = f", not {one_line(error['input'], 40)!r}" if isinstance(error["input"], str) else ""
    return re.sub(r"^\w+ should (be )?", lambda found: "expected " if found[1] else "it should ", message) + given


def _unknown(value: object, place: Place) -> Iterator[Place]:
    if isinstance(value, BaseModel):
        yield from ((*place, name) for name in value.model_extra or ())
        for name in type(value).model_fields:
            yield from _unknown(getattr(value, name), (*place, name))
    elif isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unknown(item, (*place, key))


def _unfenced(text: str, source: Source) -> str:
    """Return what a Markdown fence holds, padded so that its line numbers stay the same."""
    fences = [fence for fence in _FENCE.finditer(text) if fence[2].lower() in ("", "json", "jsonc", "yaml", "yml")]
    fences = [fence for fence in fences if fence[2]] or fences
    lines = [text.count("\n", 0, fence.start(3)) for fence in fences[:8]]
    if len(fences) > 1:
        raise source.refuse(lines[1], f"there are fenced blocks on lines {listing(map(str, lines))}; keep only one")
    if fences:
        return "\n" * lines[0] + fences[0][3]
    # A model may say a few words around bare JSON.
    bare = re.fullmatch(r'(?s)([^{}]*\n)(\{\s*".*\})\s*(?:\n[^{}]*)?', text)
    return "\n" * bare[1].count("\n") + bare[2] if bare else text


def _parse(text: str, source: Source) -> Any:
    """Parse YAML, and JSON as YAML, allowing for the tabs and surrogate pairs that only JSON has."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if text.lstrip().startswith(("{", "[")):
        text = text.replace("\t", " ")
    try:
        events = YAML(typ="safe", pure=True).parse(text)
        documents = [_Reader(events, source).value(next(events), ()) for event in events if _is(event, "DocumentStart")]
    except (YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = one_line(getattr(error, "problem", None) or str(error), 200)
        if "\xa0" in text:
            problem += "; it has no-break spaces, which do not count as spaces"
        raise source.refuse(line + 1, f"it is not valid JSON or YAML: {problem}") from error
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise source.refuse(source.lines[()], "a second document begins here; keep only one")
    return next(iter(documents), None)


def _is(event: object, kind: str) -> bool:
    return type(event).__name__ == f"{kind}Event"


class _Reader:
    """Builds values from the parser's events, so that a limit stops it at once and no tag constructs anything."""

    def __init__(self, events: Iterator[Any], source: Source) -> None:
        self.events, self.source = events, source
        self.values = self.characters = self.deepest = 0
        # Each anchor's value, with what it adds to those three.
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}

    def value(self, event: Any, place: Place) -> Any:
        line = event.start_mark.line + 1
        if not place or place not in self.source.lines:
            self.source.lines[place] = line
        if _is(event, "Alias"):
            if event.anchor not in self.anchors:
                raise self.source.refuse(line, f"*{one_line(event.anchor)} names no anchor; put a pattern in quotes")
            value, values, characters, depth = self.anchors[event.anchor]
            self._count(line, values, characters, len(place) + depth)
            return value
        if event.tag:
            raise self.source.refuse(line, f"{one_line(str(event.tag))} is read as a YAML tag; put the text in quotes")
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = 0
        self._count(line, 1, len(getattr(event, "value", "")), len(place))
        value = self._scalar(event) if _is(event, "Scalar") else self._collection(event, place)
        if event.anchor:
            added = self.values - values, self.characters - characters, self.deepest - len(place)
            self.anchors[event.anchor] = value, *added
        self.deepest = max(self.deepest, deepest)
        return value

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > DEPTH_LIMIT:
            raise self.source.refuse(line, f"it is nested more than {DEPTH_LIMIT} deep")
        if self.values > VALUE_LIMIT or self.characters > SIZE_LIMIT:
            limits = f"{VALUE_LIMIT:,} values or {SIZE_LIMIT:,} characters"
            raise self.source.refuse(line, f"it has more than {limits}, counting what aliases repeat")

    def _scalar(self, event: Any) -> str | None:
        if not event.style and event.value in ("", "~", "null", "Null", "NULL"):
            return None
        return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))

    def _collection(self, start: Any, place: Place) -> Any:
        items: list[Any] = []
        pairs: dict[str, Any] = {}
        while not (_is(event := next(self.events), "SequenceEnd") or _is(event, "MappingEnd")):
            if _is(start, "SequenceStart"):
                if (item := self.value(event, (*place, len(items)))) is None:
                    del self.source.lines[(*place, len(items))]  # A blank item takes no place.
                else:
                    items.append(item)
                continue
            line = event.start_mark.line + 1
            if not _is(event, "Scalar"):
                raise self.source.refuse(line, "expected the name of a field")
            key = self._scalar(event) or ""
            if key in pairs:
                raise self.source.refuse(line, f"{one_line(key)} is given twice")
            self._count(line, 0, len(key), 0)
            self.source.lines[(*place, _plain(key))] = line
            pairs[key] = self.value(next(self.events), (*place, _plain(key)))
        if _is(start, "SequenceStart"):
            return items
        merged = pairs.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise self.source.refuse(start.start_mark.line + 1, "<<: expected a mapping")
            pairs = inherited | pairs
        return pairs
