"""What became of the fixes, as facts that add up over partitions, and in words."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.core.wording import counted, duration
from geotraj.tracks.rules import Reason

log = logging.getLogger(__name__)

_LEFT_OUT = {
    Reason.NO_POSITION: "with no position",
    Reason.NO_TIME: "with no time",
    Reason.NO_ID: "with no id",
    Reason.REPEAT: "repeated in time",
    Reason.JUMP: "impossibly far off",
    Reason.STOP: "at a stop",
    Reason.ALONE: "alone",
    Reason.TOO_SHORT: "in a move too short for a trip",
    Reason.FLAGGED: "marked as bad in the file",
    Reason.FROZEN: "repeating a stale position",
    Reason.BURST: "in a burst that one fix stands for",
    Reason.OUTSIDE: "outside the area or period",
}


class Account(NamedTuple):
    """`fixes` counts each Reason.

    `used` has a row for each mover: its max_gap, stops and max_speed.
    """

    fixes: Array
    n_movers: int
    n_tracks: int
    n_stops: int
    n_gaps: int
    used: Array

    @classmethod
    def merged(cls, parts: Sequence["Account"]) -> "Account":
        """The account of all partitions, each of which held whole movers."""
        *counts, used = zip(*parts, strict=True)
        return cls._make([*map(sum, counts), np.concatenate(used)])

    def lines(self) -> list[str]:
        """A few short sentences."""
        lines = [
            f"{counted(self.fixes.sum(), 'fix', 'es')} of {counted(self.n_movers, 'mover')} "
            f"gave {counted(self.n_tracks, 'track')}, with {counted(self.n_stops, 'stop')} and "
            f"{counted(self.n_gaps, 'gap')}."
        ]
        if left := [f"{self.fixes[r]:,} {why}" for r, why in _LEFT_OUT.items() if self.fixes[r]]:
            lines.append(f"Fixes in no track: {', '.join(left)}.")
        wordings = (
            ("a gap is over", duration),
            ("a stop lasts", duration),
            ("the speed limit is", _speed),
        )
        rules, varied = [], False
        for (start, spell), values in zip(wordings, self.used.T, strict=True):
            if (values := values[np.isfinite(values)]).size:
                rules.append(f"{start} {spell(float(np.median(values)))}")
                varied |= values.min() < values.max()
        if rules:
            whose = "Rules, set for each mover (the median)" if varied else "Rules"
            lines.append(f"{whose}: {', '.join(rules)}.")
        return lines

    def tell(self) -> None:
        """Log it."""
        for line in self.lines():
            log.info(line)


def _speed(speed: float) -> str:
    return f"{speed:,.0f} m/s" if speed >= 100 else f"{speed:.3g} m/s"
