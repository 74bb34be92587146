"""The strands into which the speed limit parts a walk that no one mover could have made.

Each fix continues the strand that leads to it. A brief strand is a run of stray fixes. A lasting
one is the mover after a leap, the mover after its clock was put back, or another with the same id.
"""

import math

import numpy as np

from geotraj.cluster.rows import spanned
from geotraj.core.kernels import Array, kernel
from geotraj.tracks.gaps import Rhythm
from geotraj.tracks.limits import MOST_STRANDS, Limits
from geotraj.tracks.walks import Walks, apart, off_course, offsets_at

LONGEST_RUN = 8
"""A strand with more positions than this is no run of strays, wherever it lies."""


def untangled(walks: Walks, rhythm: Rhythm, limits: Limits) -> tuple[Walks, Array]:
    """The walks less their strays, with a walk more for each further mover; and the source of each.

    The source of a walk is the number of the one that it came from.
    """
    at_once = np.flatnonzero(walks.intervals == 0)
    tangled = np.unique(walks.owners(np.append(limits.exceeded(walks), at_once)))
    if not tangled.size:
        return walks, np.arange(len(walks.offsets) - 1)
    strands = walks.each(walks.offsets[:-1])
    settings = np.column_stack([limits.limit, limits.least_seconds, rhythm.usual, rhythm.longest])
    tips = np.empty((MOST_STRANDS, 2), np.int64)
    _link(walks.points, walks.seconds, walks.offsets, tangled, settings, tips, strands)

    order = np.argsort(strands, kind="stable")
    offsets = offsets_at(np.diff(strands[order], prepend=-1) > 0)
    sound = _are_sound(walks, rhythm, order, offsets)
    kept = order[spanned(offsets[:-1][sound], offsets[1:][sound])]
    return _joined(walks, kept, limits.limit * rhythm.usual, rhythm.usual)


def _are_sound(walks: Walks, rhythm: Rhythm, order: Array, offsets: Array) -> Array:
    """Whether each strand is a mover's. Strand i has the fixes order[offsets[i]:offsets[i + 1]].

    Among strands that touch in time, the one with most positions is. So is any other with over
    `LONGEST_RUN` of them; over two will do if it does not lie within the time of another.
    """
    firsts, lasts = order[offsets[:-1]], order[offsets[1:] - 1]
    moved = np.append(True, np.diff((walks.points @ [1, math.e, math.pi])[order]) != 0)
    moved[offsets[:-1]] = True
    positions = np.add.reduceat(moved, offsets[:-1], dtype=np.int64)
    reached = np.append(-1, np.maximum.accumulate(lasts)[:-1])
    apart_in_time = walks.intervals[firsts] > np.nan_to_num(rhythm.longest)[walks.owners(firsts)]
    spells = offsets_at(apart_in_time & (reached < firsts))
    size = positions + np.diff(offsets) / (len(walks) + 1)
    most = np.repeat(np.maximum.reduceat(size, spells[:-1]), np.diff(spells))
    return (size == most) | (positions > np.where(reached > lasts, LONGEST_RUN, 2))


def _joined(walks: Walks, kept: Array, near: Array, interval: Array) -> tuple[Walks, Array]:
    """The `kept` fixes in that order. Where time runs back, a new walk begins.

    But if the mover goes on from `near` where it was, its clock was put back, which is undone.
    """
    sources = walks.owners(kept)
    begins = np.diff(sources, prepend=-1) > 0
    back = np.flatnonzero(np.diff(kept) < 0) + 1
    before, after, source = kept[back - 1], kept[back], sources[back]
    put_back = walks.distance(before, after) < near[source]
    begins[back[~put_back]] = True
    joined = walks.take(kept, offsets_at(begins))
    lost, wait = walks.seconds[before] - walks.seconds[after], interval[source]
    hours = 3600 * (lost // 3600 + 1)
    lost = np.where(hours - lost < 3 * wait, hours, lost + wait)
    for fix, seconds in zip(back[put_back], lost[put_back], strict=True):
        joined.seconds[fix : joined.offsets[joined.owners(fix) + 1]] += seconds
    return joined, sources[begins]


@kernel
def _link(
    points: Array,
    seconds: Array,
    offsets: Array,
    chosen: Array,
    settings: Array,
    tips: Array,
    strands: Array,
) -> None:
    """Write the first fix of its strand for each fix of the `chosen` walks.

    `tips` is room for the last two fixes of each strand that is still alive.
    """
    for number in range(len(chosen)):
        walk, alive = chosen[number], 0
        limit, least = settings[walk, 0] * (1 + 1e-9), settings[walk, 1]
        for fix in range(offsets[walk], offsets[walk + 1]):
            best, best_miss, oldest = -1, math.inf, 0
            for slot in range(alive):
                before, tip = tips[slot, 0], tips[slot, 1]
                wait, metres = seconds[fix] - seconds[tip], apart(points, tip, fix)
                reach = limit * (max(wait, least) if wait > 0 else settings[walk, 2] / 3)
                if tip < fix - 1 and least > 0:  # Or in time it would reach any stray.
                    reach /= 2
                miss = min(metres, off_course(points, seconds, before, tip, fix))
                if wait <= settings[walk, 3] and metres <= reach and miss < best_miss:
                    best, best_miss = slot, miss
                oldest = slot if tip < tips[oldest, 1] else oldest
            if best >= 0:
                strands[fix] = strands[tips[best, 1]]
                tips[best, 0], tips[best, 1] = tips[best, 1], fix
            else:
                over = alive > 0 and seconds[fix] - seconds[tips[oldest, 1]] > settings[walk, 3]
                slot = oldest if over or alive == len(tips) else alive
                strands[fix] = tips[slot, 0] = tips[slot, 1] = fix
                alive = max(alive, slot + 1)
