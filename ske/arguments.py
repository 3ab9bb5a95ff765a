"""Checks the arguments of public functions against their annotations."""

import inspect
import numbers
import os
import reprlib
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from ske.errors import SkeError, format_suggestion

ACCEPTED_TYPES: dict[Any, Any] = {
    Path: os.PathLike,
    float: numbers.Real,
    int: numbers.Integral,
    bool: numbers.Integral,
}


def check_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Raise SkeError for a missing or unknown argument, or one of the wrong type."""
    get_signature = cache(lambda: inspect.signature(function, annotation_format=Format.FORWARDREF))

    @wraps(function)
    def call_checked(*args: P.args, **kwargs: P.kwargs) -> R:
        signature = get_signature()
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            unknown_names = sorted(kwargs.keys() - signature.parameters.keys())
            hint = (
                format_suggestion(unknown_names[0], signature.parameters) if unknown_names else ""
            )
            raise SkeError(f"{function.__qualname__}(): {error}{hint}") from None
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if parameter.annotation is not parameter.empty and not is_variadic:
                label = f"{function.__qualname__}(): {name}"
                bound.arguments[name] = check_value(value, parameter.annotation, label)
        return function(*bound.args, **bound.kwargs)

    return call_checked


def check_value(value: Any, annotation: Any, label: str) -> Any:
    """Return `value`, or for a stream an iterator that checks each item as it is consumed."""
    if type(value) is annotation:  # the usual item of a long list
        return value
    union_members = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
    for member_type in union_members:
        if _has_type(value, member_type):
            return _check_items(value, member_type, label) if get_args(member_type) else value
    expected = " or ".join(map(_format_type, union_members))
    raise SkeError(f"{label} must be {expected}, got {reprlib.repr(value)}")


def _has_type(value: Any, annotation: Any) -> bool:
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        return value in get_args(annotation)
    if origin is Any or not isinstance(origin, type):
        return True
    if isinstance(value, str | bytes) and origin not in (str, bytes):
        return False  # a string is iterable, but is never meant as a collection
    return isinstance(value, ACCEPTED_TYPES.get(origin, origin))


def _check_items(value: Any, annotation: Any, label: str) -> Any:
    origin, item_type = get_origin(annotation), get_args(annotation)[-1]
    if origin is Mapping:
        for key, item in value.items():
            check_value(item, item_type, f"{label}[{key!r}]")
    elif origin in (Iterable, Collection):
        items: Iterator[Any] = (
            check_value(item, item_type, f"{label}[{index}]") for index, item in enumerate(value)
        )
        return list(items) if isinstance(value, Collection) else items
    return value


def _format_type(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f"one of {get_args(annotation)}"
    return "None" if annotation is type(None) else str(annotation.__name__)
