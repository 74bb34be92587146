"""Strands: centre lines that follow the majority's way through junctions, and the stays on them.

They are traced from the narrowest to the widest, and the busiest first. Each claims its tracks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geotraj.core.kernels import Array
from geotraj.core.progress import report
from geotraj.lanes.axis import Axis, clipped
from geotraj.lanes.globe import norms
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import SHORTEST, Crossings, Runs, Sections
from geotraj.lanes.tracer import Tracer, frames_along, smoothed
from geotraj.lanes.tracing import CLAIMED, GOLDEN, MAJORITY, REACH

LONG, HABIT = 30.0, 0.2
"""What fewer than `min_tracks` movers repeat is a lane only if it is so many spreads long, or
this share of all that they travel. So a ferry makes one, and a deer in its home range does not."""
FEWEST_DRAWN, VERTICES_PER_DRAW = 1 << 14, 32
FEWEST_BOXES, BOXES_PER_VERTEX = 25000, 0.02


SALT = 0
FEWEST_SECTIONS = 32
HYST = 0.5
DBG = None
PARALLEL = 0.9
GROWTH = 10.0
SCOS = 0.85


class Strand(NamedTuple):
    """Sections low..high of a line, the runs along them, and the free crossings beyond reach."""

    line: Array
    sections: Sections
    low: int
    high: int
    runs: Runs
    others: Crossings


def find_strands(paths: Paths, min_tracks: int, spread: float | None) -> tuple[list[Array], Array]:
    """The rows of each strand for an `Axis`, and the stays on that axis.

    All have the given spread, or else each has its own.
    """
    tracer = Tracer(paths, min_tracks, spread is not None)
    ladder = _ladder(paths) if spread is None else [spread]
    found = []
    for done, rung in enumerate(ladder):
        report(done / len(ladder), "Tracing lanes")
        for strand in _strands_at(tracer, rung, done):
            widths = strand.sections.widths(strand.runs.crossings)
            rows = np.column_stack([strand.line, widths])[strand.low : strand.high + 1]
            found.append(
                (
                    rows,
                    strand.runs.stays(paths, strand.sections),
                    strand._replace(runs=_tips(strand.runs)),
                )
            )
    report(1.0, "Tracing lanes")
    if not found:
        return [], np.empty(0)
    lines, stays = [rows for rows, *_ in found], []
    for (_, own, strand), start in zip(found, Axis.of(lines).starts, strict=True):
        own = np.concatenate([own, _stragglers(tracer, strand)])
        stays.append(clipped(own, *strand.sections.along[[strand.low, strand.high]]))
        for name in "enters", "leaves":
            stays[-1][name] += start - strand.sections.along[strand.low]
    together = np.concatenate(stays)
    together = together[together["leaves"] > together["enters"]]
    return lines, together.take(np.argsort(together["start"]))


def _ladder(paths: Paths) -> list[float]:
    """Spreads that double, from what the fixes can resolve to what the tracks can fill."""
    every = max(1, len(paths.sag) // 10_000)
    sags = paths.sag[::every][(paths.gap[::every] == 0) & (paths.sag[::every] > 0)]
    if not len(sags):
        return []
    some = paths.points[::every]
    widest = 4 * norms(some - some.mean(axis=0)).max() / SHORTEST
    narrowest = 2.0 ** np.floor(np.log2(max(float(np.quantile(sags, 0.1)), widest / 2**24)))
    return list(narrowest * 2.0 ** np.arange(np.log2(max(widest / narrowest, 1)) + 1e-9))


def _seeds(tracer: Tracer, spread: float, rung: int) -> Array:
    """Free positions on segments that can resolve this spread, in an order that is even both in
    metres and, where segments are much longer than the spread, in fixes."""
    paths, n = tracer.paths, len(tracer.paths.points)
    numbers = np.arange(min(max(FEWEST_DRAWN, n // VERTICES_PER_DRAW), 8 * n)) + SALT
    seeds = numbers * GOLDEN % 1 * (n - 1)
    seeds = seeds[tracer.are_free(seeds)]
    segments = seeds.astype(np.int64)
    sharp = (paths.gap[segments] == 0) & (paths.sag[segments] > 0) & (paths.sag[segments] <= spread)
    seeds, segments = seeds[sharp], segments[sharp]
    weights = np.minimum(paths.along[segments + 1] - paths.along[segments], SHORTEST * spread)
    return seeds[np.argsort((seeds * np.sqrt(rung + 2.3) % 1) / np.maximum(weights, 1e-300))]


def _strands_at(tracer: Tracer, spread: float, rung: int) -> Iterator[Strand]:
    """The strands from seeds that have an edge at this spread, until seeds yield no more."""
    waiting = _seeds(tracer, spread, rung)
    patience = FEWEST_BOXES + BOXES_PER_VERTEX * len(tracer.paths.points)
    in_vain, batch = 0.0, 32
    while in_vain < patience and len(waiting):
        seeds, waiting = waiting[:batch], waiting[batch:]
        frames, scores, boxes = tracer.judge(seeds[_are_open(tracer, seeds, spread)], spread)
        seeds = seeds[_are_open(tracer, seeds, spread)]
        in_vain += (cost := boxes + 2 * batch)
        for i in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
            if _are_open(tracer, seeds[i : i + 1], spread)[0]:
                for strand in _strands_through(tracer, frames[i], spread):
                    in_vain = 0
                    yield strand
        batch = int(max(16, batch * min((patience - in_vain) / cost / 2, 4)))


def _are_open(tracer: Tracer, seeds: Array, spread: float) -> Array:
    return tracer.are_free(seeds) & (tracer.traced[seeds.astype(np.int64)] < 0.9 * spread)


def _strands_through(tracer: Tracer, frame: Array, spread: float) -> Iterator[Strand]:
    """The stretches of the line through a seed that its tracks bear out."""
    paths, least, line = (
        tracer.paths,
        tracer.min_tracks,
        tracer.line_through(frame, spread, GROWTH * spread),
    )
    middle = np.argsort(line[:, 3])[len(line) // 2]
    if len(line) > 3 and line[middle, 3] > 1.5 * spread:  # A chance cluster in a wider lane.
        line = tracer.line_through(frames_along(line)[middle], line[middle, 3], GROWTH * spread)
    sections = Sections.of(line)
    if len(line) <= 3 or sections.extent[-1] < SHORTEST / 2:
        return
    if len(line) < FEWEST_SECTIONS:
        rows = np.linspace(0, len(line) - 1, (len(line) - 1) * -(-FEWEST_SECTIONS // len(line)) + 1)
        line = smoothed(np.column_stack([np.interp(rows, range(len(line)), x) for x in line.T]))
        sections = Sections.of(line)
    crossings, cosine = tracer.crossings(line)
    tracer.traced[crossings.position[np.abs(crossings.offset) < spread].astype(np.int64)] = spread
    free = tracer.are_free(crossings.position)
    spreads, has_edge = sections.edges(crossings.take(free & (cosine > PARALLEL)))
    if not tracer.fixed:
        line[:, 3] = spreads
        sections = Sections.of(line)
    reached = np.abs(crossings.offset) <= REACH * sections.spreads[crossings.section]
    runs = Runs.of(paths, crossings.take(free & reached), sections)
    runs = runs.where(runs.go_along(sections))
    firm = runs.where(runs.are_firm(paths, sections))
    n_firm = _covering(firm.enters, firm.leaves, len(line))
    n_all = np.bincount(crossings.section, reached * np.where(free, 1, CLAIMED), len(line))
    borne = (n_firm >= least) & (n_firm >= MAJORITY * n_all) & has_edge
    for low, high in _stretches(borne, n_firm >= least, sections.extent):
        if _is_shared(
            paths, firm.where((firm.leaves > low) & (firm.enters < high)), sections, least
        ):
            if DBG:
                DBG(locals())
            own = _claimed(tracer, runs, low, high)
            others = crossings.take(tracer.are_free(crossings.position) & (cosine > SCOS))
            yield Strand(line, sections, low, high, own, others)


def _is_shared(paths: Paths, runs: Runs, sections: Sections, least: int) -> bool:
    """Whether enough movers make these runs, or else enough tracks make them in earnest."""
    tracks = runs.tracks(paths)
    movers = np.unique(paths.movers[tracks])
    if len(movers) >= least:
        return True
    if (
        runs.across(sections.along).sum()
        < HABIT * paths.lengths[np.isin(paths.movers, movers)].sum()
    ):
        tracks = tracks[runs.across(sections.extent) >= LONG]
    return len(np.unique(tracks)) >= least


def _claimed(tracer: Tracer, runs: Runs, low: int, high: int) -> Runs:
    runs = runs.between(low, high)
    tracer.claim(runs.crossings.position[runs.first], runs.crossings.position[runs.last])
    return runs


def _tips(runs: Runs) -> Crossings:
    long = runs.where(runs.leaves - runs.enters > 3)
    return runs.crossings.take(np.append(long.first, long.last))


def _stragglers(tracer: Tracer, strand: Strand) -> Array:
    """The stays beyond a strand's reach that no other took: of tracks that go along it there, or
    that are on their way on to it or off it."""
    others, tips, sections = strand.others, strand.runs, strand.sections
    others = others.take(tracer.are_free(others.position))
    runs = Runs.of(tracer.paths, Crossings(*map(np.append, others, tips)), sections)
    taken = ~tracer.are_free(runs.crossings.position)
    alongside = runs.go_along(sections) & runs.are_firm(tracer.paths, sections, SHORTEST / 2)
    runs = runs.where(alongside | taken[runs.first] | taken[runs.last])
    return _claimed(tracer, runs, strand.low, strand.high).stays(tracer.paths, sections)


def _covering(first: Array, last: Array, n: int) -> Array:
    """For each of n sections, how many of the ranges first..last hold it."""
    return (np.bincount(first, minlength=n + 1) - np.bincount(last + 1, minlength=n + 1)).cumsum()[
        :n
    ]


def _stretches(borne: Array, passable: Array, extent: Array) -> list[tuple[int, int]]:
    """The first and last section of each long run that is borne out, but for short lapses."""
    if not borne.any():
        return []
    good = np.flatnonzero(borne)
    lapses = np.cumsum(~passable)[good]
    apart = (np.diff(good) > 1) & ((np.diff(extent[good]) > 3 * SHORTEST) | (np.diff(lapses) > 1))
    first, last = good[np.append(True, apart)], good[np.append(apart, True)]
    long = extent[last] - extent[first] >= SHORTEST / 2
    return list(zip(first[long].tolist(), last[long].tolist(), strict=True))
