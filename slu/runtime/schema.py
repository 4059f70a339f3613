"""Parsing JSON into dataclasses, checking every value's type and range.

Stored models run on devices that have no validation library, so this covers just the types that a model card uses.
"""

import json
import sys
from dataclasses import dataclass, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

TYPE_NAMES = {bool: "true or false", int: "an integer", float: "a number", str: "text", NoneType: "null"}
MAX_QUOTED_CHARACTERS = 40


class SchemaError(ValueError):
    """The `value` at the dotted `path` of a JSON document is not what was `expected`."""

    def __init__(self, path: str, value: object, expected: str) -> None:
        super().__init__(f"{path} is {json.dumps(value, ensure_ascii=False)[:MAX_QUOTED_CHARACTERS]}, not {expected}")


@dataclass(frozen=True)
class Range:
    """Inclusive bounds on a number, for use in `Annotated`."""

    minimum: float
    maximum: float


Probability = Annotated[float, Range(0, 1)]
PositiveProbability = Annotated[float, Range(1e-9, 1)]
Weight = Annotated[float, Range(0, 100)]
Temperature = Annotated[float, Range(0.01, 100)]
Nats = Annotated[float, Range(0, 500)]
LogOdds = Annotated[float, Range(-100, 100)]
LevelRange = Annotated[float, Range(1, 200)]  # decibels
Count = Annotated[int, Range(0, 10**9)]
PositiveCount = Annotated[int, Range(1, 10**6)]


def parse_value(annotation: Any, value: Any, path: str) -> Any:
    """Return the JSON `value` as the type `annotation`, or raise a `SchemaError` that names `path`."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        number, bounds = parse_value(arguments[0], value, path), arguments[1]
        if not bounds.minimum <= number <= bounds.maximum:
            raise SchemaError(path, value, f"between {bounds.minimum:g} and {bounds.maximum:g}")
        return number
    if origin is Literal:
        if value not in arguments:
            raise SchemaError(path, value, f"one of {', '.join(arguments)}")
        return value
    if origin in (Union, UnionType):
        return parse_value(_choose_union_member(arguments, value, path), value, path)
    if origin is list:
        if not isinstance(value, list):
            raise SchemaError(path, value, "a list")
        return [parse_value(arguments[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
    if origin is dict or is_dataclass(annotation):
        if not isinstance(value, dict):
            raise SchemaError(path, value, "an object")
        if origin is dict:
            return {key: parse_value(arguments[1], item, f"{path}.{key}") for key, item in value.items()}
        return _parse_dataclass(annotation, value, path)
    if annotation is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if annotation is float or type(value) is not annotation:
        raise SchemaError(path, value, TYPE_NAMES[annotation])
    return value


def _parse_dataclass(cls: Any, document: dict[str, Any], path: str) -> Any:
    """Require every field: a default from this release's code must never replace a constant of the model's."""
    annotations = {field.name: field.type for field in fields(cls)}
    for key in sorted(document.keys() ^ annotations.keys()):
        problem = "is not a known key" if key in document else "is missing"
        raise ValueError(f"{path}.{key} {problem}")
    return cls(**{key: parse_value(annotations[key], document[key], f"{path}.{key}") for key in annotations})


def _choose_union_member(members: tuple[Any, ...], value: Any, path: str) -> Any:
    """Resolve `X | None` by the value, and a union of dataclasses by their field `type`."""
    if NoneType in members:
        return NoneType if value is None else members[0]
    for member in members:
        if isinstance(value, dict) and value.get("type") == member.type:
            return member
    raise SchemaError(path, value, f"an object whose type is {' or '.join(member.type for member in members)}")
