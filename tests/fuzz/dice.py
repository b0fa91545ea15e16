"""Choices that are read from a fuzzer's bytes, so that it can steer structured input too."""

import types
import typing
from typing import Annotated, Literal

from pydantic import BaseModel

ODD = [None, True, -1, 0, 1e999, float("nan"), 10**400, "", " ", "\0", "\ud800", "-" * 300, [], [None], {}]
OIDS = [digit * 40 for digit in "abc"]


class Dice:
    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, count):
        return next(self._bytes, 0) % count

    def pick(self, choices):
        return choices[self.below(len(choices))]

    def several(self, make, most=3):
        return [make() for _ in range(self.below(most + 1))]

    def json(self, words, depth=3):
        kind = self.below(6 if depth else 3)
        if kind < 3:
            return self.pick((words, ODD, (1, 401, 429))[kind])
        if kind == 3:
            return self.several(lambda: self.json(words, depth - 1))
        return dict(self.several(lambda: (self.pick(words), self.json(words, depth - 1)), 5))

    def fields(self, model, known):
        """For a pydantic model. Values are few, so that one record often speaks of what another did."""
        wanted = ((name, field) for name, field in model.model_fields.items() if field.is_required() or self.below(2))
        return {
            name: known[name]() if name in known else self._value(field.annotation, field.metadata, known)
            for name, field in wanted
        }

    def _value(self, kind, constraints, known):
        origin, inner = typing.get_origin(kind), typing.get_args(kind)
        if origin is Annotated:
            return self._value(inner[0], inner[1:], known)
        if origin is Literal:
            return self.pick(inner)
        if origin in (typing.Union, types.UnionType):
            return self._value(self.pick(inner), (), known)
        if origin is tuple and inner[-1] is ...:
            return self.several(lambda: self._value(inner[0], (), known), 2)
        if origin is tuple:
            return [self._value(each, (), known) for each in inner]
        if origin is dict:
            return {}
        if issubclass(kind, BaseModel):
            return self.fields(kind, known)
        if kind is str:
            return self.pick(OIDS if constraints else ("a", "b", "passed", ""))
        return self.pick({bool: (False, True), type(None): (None,)}.get(kind, (1, 2) if constraints else (1, 2, 0, -1)))


def mutated(random, seeds):
    """For the suite, which has no coverage to steer by."""
    data = bytearray(random.choice(seeds))
    for _ in range(random.randint(0, 4)):
        at, other = random.randint(0, len(data)), random.choice(seeds)
        start = random.randint(0, len(other))
        piece = random.choice((b"", random.randbytes(1), other[start : start + random.randint(1, 50)]))
        data[at : at + random.choice((0, 1, 1, 8))] = piece * random.choice((1, 1, 1, 40))
    return bytes(data)
