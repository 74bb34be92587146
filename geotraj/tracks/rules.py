"""The options that cut fixes into trips, and the reasons why a fix is in none."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from geotraj.core import checks
from geotraj.core.errors import GeotrajError

Duration = str | timedelta | np.timedelta64 | None
Speed = str | float | None


class Reason(IntEnum):
    """What became of a fix. `label_fixes` gives the names, in lower case."""

    IN_TRACK = 0
    NO_POSITION = 1
    NO_TIME = 2
    NO_ID = 3
    REPEAT = 4
    JUMP = 5
    STOP = 6
    ALONE = 7
    TOO_SHORT = 8
    FLAGGED = 9
    FROZEN = 10
    BURST = 11
    OUTSIDE = 12


@dataclass(frozen=True)
class Rules:
    """In seconds and metres. NaN leaves a rule to each mover; infinity turns it off."""

    max_gap: float = math.nan
    stops: float = math.nan
    max_speed: float = math.nan
    stop_radius: float = math.nan

    @classmethod
    def of(
        cls, max_gap: Duration, stops: Duration, max_speed: Speed, stop_radius: str | float
    ) -> "Rules":
        """The rules that the options of `build_tracks` ask for."""
        return cls(
            seconds_of("max_gap", max_gap),
            seconds_of("stops", stops),
            math.inf if max_speed is None else _number("max_speed", max_speed),
            _number("stop_radius", stop_radius),
        )


def given_or(rule: float, automatic: Any) -> Any:
    """The automatic values, unless the rule has one of its own."""
    return automatic if math.isnan(rule) else np.full(np.shape(automatic), rule)


def is_auto(value: Any) -> bool:
    """Whether an option of any type is left to the data."""
    return isinstance(value, str) and value == "auto"


def seconds_of(name: str, value: Any) -> float:
    """The seconds of the option with this name: NaN for "auto", and infinity for None."""
    if value is None or is_auto(value):
        return math.inf if value is None else math.nan
    if isinstance(value, timedelta | np.timedelta64) or (
        isinstance(value, str) and _has_unit(value)
    ):
        with suppress(ValueError, OverflowError):
            if (seconds := pd.Timedelta(value).total_seconds()) > 0:
                return seconds
    raise GeotrajError(
        f'{name} must be "auto", None or a duration above 0 with its unit, such as "30min", '
        f"not {value!r}."
    )


def _has_unit(text: str) -> bool:
    """pandas would take a bare number for nanoseconds."""
    return any(character.isalpha() or character == ":" for character in text)


def _number(name: str, value: Any) -> float:
    return math.nan if is_auto(value) else checks.positive(name, value)
