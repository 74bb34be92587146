"""Strands: centre lines that follow the majority's way through junctions, and the stays on them.

They are traced from the narrowest to the widest, and the busiest first. Each claims its tracks.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.core.progress import report
from geotraj.lanes.axis import Axis, clipped, disjoint
from geotraj.lanes.paths import Paths
from geotraj.lanes.seeds import Seeds, ladder
from geotraj.lanes.survey import BRIEF, SHORTEST, Crossings, Runs, Sections
from geotraj.lanes.tracer import Tracer
from geotraj.lanes.tracing import CLAIMED, MAJORITY, REACH

LONG, HABIT = 30.0, 0.2
"""What fewer than `min_tracks` movers repeat is a lane only if a third of their runs are so many
spreads long, or half as long and this share of all that they travel. So a ferry makes one, and an
animal in its home range does not."""
PARALLEL = 0.9
"""The cosine of 26°. Only tracks this close to a line's heading mark its edge, or straggle."""
ALONE = 0.8
"""A strand of brief runs is no chance cluster if they are this share of all that is in sight."""
MANY, ALIGNED = 15, 0.68
"""Nor if it has so many, and this share within reach is PARALLEL; of wanderers, 45% is."""
MUCH_WIDER = 4.0
"""A strand takes its stragglers before the search begins at so many times its spread."""
ASTRAY = 1 / 3
"""A straggler is no further from the strand than this share of the way that it goes along it."""
LONGEST_LAPSE = 24.0
"""In spreads: a strand goes on so far through a crowd, as long as enough of its tracks do."""


class Strand(NamedTuple):
    """Sections low..high of a line, with `rows` as an `Axis` has them, and their usual spread.

    `others` are the parallel crossings in sight that it left free.
    """

    rows: Array
    spread: float
    sections: Sections
    low: int
    high: int
    stays: Array
    others: Crossings


def find_strands(paths: Paths, min_tracks: int, spread: float | None) -> tuple[Axis, Array] | None:
    """The axis of the strands and the stays on it, if there are any.

    All have the given spread, or else each has its own.
    """
    tracer = Tracer(paths, min_tracks, fixed=spread is not None)
    rungs = ladder(paths) if spread is None else [spread]
    seeds = Seeds.scattered(tracer)
    strands: list[Strand] = []
    waiting: list[Strand] = []
    for done, (rung, wider) in enumerate(pairwise([*rungs, np.inf])):
        for frame in seeds.starts(rung):
            report(done / len(rungs), "Tracing lanes")
            waiting += _borne_out(tracer, tracer.line_through(frame, rung), rung)
        strands += [_finished(tracer, one) for one in waiting if MUCH_WIDER * one.spread < wider]
        waiting = [one for one in waiting if MUCH_WIDER * one.spread >= wider]
    report(1.0, "Tracing lanes")
    if not strands:
        return None
    axis = Axis.of([strand.rows for strand in strands])
    for strand, start in zip(strands, axis.starts, strict=True):
        for name in "enters", "leaves":
            strand.stays[name] += start - strand.sections.along[strand.low]
    return axis, disjoint(np.concatenate([strand.stays for strand in strands]))


def _borne_out(tracer: Tracer, line: Array, rung: float) -> Iterator[Strand]:
    """The stretches of a line where enough tracks stay, outnumber the rest and have an edge."""
    paths, least, sections = tracer.paths, tracer.min_tracks, Sections.of(line)
    if sections.extent[-1] < SHORTEST / 2:
        return
    crossings, cosine = tracer.crossings(line)
    tracer.traced[crossings.position[np.abs(crossings.offset) < rung].astype(np.int64)] = rung
    free = tracer.are_free(crossings.position)
    spreads, has_edge = sections.edges(crossings.take(free & (cosine > PARALLEL)))
    if not tracer.fixed:
        line[:, 3] = spreads
        sections = Sections.of(line)
    reached = np.abs(crossings.offset) <= REACH * sections.spreads[crossings.section]
    runs = Runs.of(paths, crossings.take(free & reached), sections)
    runs = runs.where(runs.go_along(sections))
    firm = runs.where(runs.are_firm(paths, sections))
    n_firm = firm.per_section(sections)
    n_all = np.bincount(crossings.section, reached * np.where(free, 1, CLAIMED), len(line))
    passable = n_firm >= least
    borne = passable & (n_firm >= MAJORITY * n_all) & has_edge
    for low, high in _stretches(borne, passable, sections):
        here = firm.where((firm.leaves > low) & (firm.enters < high))
        around = free & (crossings.section >= low) & (crossings.section <= high)
        is_plain = _are_enough(here.across(sections.extent) >= BRIEF, least) or _stands_out(
            n_firm[low : high + 1], cosine[around], reached[around]
        )
        if is_plain and _is_shared(paths, here, sections, least):
            stays = _claimed(tracer, runs, sections, low, high)
            others = crossings.take(tracer.are_free(crossings.position) & (cosine > PARALLEL))
            rows = line[low : high + 1]
            tracer.hint(rows, others.position)
            yield Strand(rows, float(np.median(rows[:, 3])), sections, low, high, stays, others)


def _stretches(borne: Array, passable: Array, sections: Sections) -> list[tuple[int, int]]:
    """The first and last section of each long run that is borne out, but for short lapses."""
    if not borne.any():
        return []
    good, (spreads, along, extent) = np.flatnonzero(borne), sections
    lapses = np.cumsum(~passable)[good]
    apart = (np.diff(good) > 1) & ((np.diff(extent[good]) > LONGEST_LAPSE) | (np.diff(lapses) > 1))
    first, last = good[np.append(True, apart)], good[np.append(apart, True)]
    # By its widest part, or tracks that leave a port in all directions would make lanes.
    return [
        (low, high)
        for low, high in zip(first.tolist(), last.tolist(), strict=True)
        if along[high] - along[low] >= SHORTEST / 2 * spreads[low : high + 1].max()
    ]


def _stands_out(n_firm: Array, cosine: Array, reached: Array) -> bool:
    """Whether a strand differs from a chance cluster among the free crossings around it."""
    aligned = (cosine[reached] > PARALLEL).sum() >= ALIGNED * reached.sum()
    return bool(n_firm.sum() >= ALONE * len(cosine) or (aligned and n_firm.mean() >= MANY))


def _is_shared(paths: Paths, runs: Runs, sections: Sections, least: int) -> bool:
    """Whether enough movers make these runs, or else enough tracks make them in earnest."""
    tracks = runs.tracks(paths)
    movers = np.unique(paths.movers[tracks])
    if len(movers) >= least:
        return True
    travelled = paths.lengths[np.isin(paths.movers, movers)].sum()
    is_habit = runs.across(sections.along).sum() >= HABIT * travelled
    long = runs.across(sections.extent) >= (LONG / 2 if is_habit else LONG)
    # One step from a roost to a feeding spot shows nothing of the way between.
    long &= runs.crossings.position[runs.last] - runs.crossings.position[runs.first] >= 2
    return len(np.unique(tracks[long])) >= least and _are_enough(long, least)


def _are_enough(long: Array, least: int) -> bool:
    """Whether so many of the runs are long, and a third of them all."""
    return bool(long.sum() >= max(least, len(long) / 3))


def _claimed(tracer: Tracer, runs: Runs, sections: Sections, low: int, high: int) -> Array:
    """Claim the runs from one section to another, and give them as stays."""
    runs = runs.between(low, high)
    tracer.claim(runs.crossings.position[runs.first], runs.crossings.position[runs.last])
    return runs.stays(tracer.paths, sections)


def _finished(tracer: Tracer, strand: Strand) -> Strand:
    """The strand with its stragglers: tracks that go along beyond its reach, and are still free."""
    paths, sections, low, high = tracer.paths, strand.sections, strand.low, strand.high
    runs = Runs.of(paths, strand.others.take(tracer.are_free(strand.others.position)), sections)
    aside = np.abs(runs.crossings.offset[[runs.first, runs.last]]).mean(axis=0)
    near = aside <= ASTRAY * runs.across(sections.along)
    runs = runs.where(runs.go_along(sections) & near)
    late = [_claimed(tracer, runs, sections, low, high)] if len(runs.first) else []
    stays = np.concatenate([strand.stays, *late])
    return strand._replace(stays=clipped(stays, *sections.along[[low, high]]))
