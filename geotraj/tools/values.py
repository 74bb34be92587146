"""Option values as a shell or a dialog gives them, turned into the library's keywords."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from geotraj.core.errors import GeotrajError
from geotraj.tools.model import Kind, Option

_WORDS = {"auto": "auto", "off": None, "none": None, "yes": True, "no": False}
_BOX = re.compile(",".join(4 * [r" *[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)? *"]))


def keywords(options: Iterable[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for those of the options that are given and differ from their default.

    >>> from geotraj.tools.options import BUILDING
    >>> keywords(BUILDING, {"stops": "off", "max_speed": "12", "aggregate": "a=max,b=min,b=max"})
    {'stops': None, 'max_speed': 12.0, 'aggregate': {'a': 'max', 'b': ['min', 'max']}}
    """
    return {
        option.name: _parsed(option, value)
        for option in options
        if (value := given.get(option.name)) not in (None, "")
        and (option.required or value != option.default)
    }


def is_value(option: Option, text: str) -> bool:
    """Whether the text of a flag that also takes a file is a value of this option instead."""
    if option.kind is Kind.BOX:
        return _BOX.fullmatch(text) is not None
    return text.lower() in (*option.choices, "none")


def _parsed(option: Option, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if option.kind in (Kind.RULE, Kind.CHOICE) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    if option.kind is Kind.RULE:
        try:
            return float(value)
        except ValueError:
            return value.strip()
    if option.kind is Kind.BOX:
        return tuple(map(float, _items(value)))
    if option.kind is Kind.NUMERIC_COLUMNS:
        return _items(value)
    if option.kind is Kind.PAIRS:
        pairs = [item.rpartition("=") for item in _items(value)]
        if not all(column and how for column, _, how in pairs):
            raise GeotrajError(f"{option.name} must be pairs {option.unit}, not {value!r}.")
        hows: dict[str, list[str]] = {}
        for column, _, how in pairs:
            hows.setdefault(column.strip(), []).append(how.strip())
        return {column: each if len(each) > 1 else each[0] for column, each in hows.items()}
    return value


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
