"""The last stage: which stays are stops, and where else one trip gives way to the next."""

from typing import NamedTuple

import numpy as np

from geotraj.cluster.rows import norms, spanned
from geotraj.core.kernels import Array
from geotraj.ground.packed import offsets_of
from geotraj.tracks.areas import GivenPlaces, steps_touching
from geotraj.tracks.movement import Ballots, Movement
from geotraj.tracks.rules import Reason
from geotraj.tracks.stays import idling
from geotraj.tracks.vote import Spots, Verdicts
from geotraj.tracks.walks import best_of, marked, offsets_at, runs_of

FirstsAndLasts = tuple[Array, Array]
EQUAL_LAPS = 0.15
"""The share by which two laps of one loop may differ in length, as fixes cut its corners."""
LEAST_LIKE = 4
"""So many like passes, with its own, can show that a mover was only held up."""


class Ends(NamedTuple):
    """The first and last fixes of the passes that end a trip, each in its longest stay.

    Each has a fix at which to cut if it has no stay, and a `rank`: of two cuts that lie close
    together, the higher counts. `held` marks the stays that are no stops after all.
    """

    firsts: Array
    lasts: Array
    fixes: Array
    rank: Array
    held: Array


def own_ends(movement: Movement, *, are_trips: bool) -> Ends:
    """No place ends a trip: each mover's own stops do. In the user's own trips, no hold-up does."""
    nothing, stays, legs = np.empty(0, np.int64), movement.stays, movement.legs
    midway = ~np.isin(stays.firsts, legs) & ~np.isin(stays.lasts + 1, legs)
    return Ends(nothing, nothing, nothing, nothing, are_trips & midway & _are_brief(movement))


def _are_brief(movement: Movement) -> Array:
    """Which stays may be traffic's doing."""
    stays = movement.stays
    return stays.seconds < movement.habits.held[movement.walks.owners(stays.firsts)]


def voted_ends(movement: Movement, ballots: Ballots, spots: Spots, verdicts: Verdicts) -> Ends:
    """Cut a pass where most like it stand or turn; overrule a stay where most go straight on."""
    stays, passes = movement.stays, ballots.passes
    way = verdicts.ways.searchsorted(passes.way)
    stood, lay, turned = verdicts.means[way].T
    starts, stops = _stays_in(movement, ballots.firsts, ballots.lasts)
    # Where most lie for hours, a pass with no stay has not missed one: it has gone by.
    stands = (stood > 0.5) & spots.stand[passes.spot] & ((starts < stops) | (lay < stood / 2))
    ends = stands | (turned > 0.5) & spots.turn[passes.spot]

    through = (stood < 0.5) & (turned < 0.5) & (verdicts.n_like[way] >= LEAST_LIKE)
    held = marked(len(stays.firsts), starts[through], stops[through]) & _are_brief(movement)

    cuts = np.append(stays.firsts[movement.own_stops & ~held], ballots.firsts[ends])
    laps = _laps(movement, ballots, np.sort(cuts), stood) & ~ends
    stands, ends = stands | laps, ends | laps
    firsts, lasts, stands = ballots.firsts[ends], ballots.lasts[ends], stands[ends]
    fixes = _cut_at(movement, firsts, lasts, spots.points[passes.spot[ends]], ~stands)
    return Ends(firsts, lasts, fixes, np.where(stands, 1 + stood[ends], turned[ends]), held)


def _laps(movement: Movement, ballots: Ballots, cuts: Array, stood: Array) -> Array:
    """Which passes begin or end one of several equal laps that none of the `cuts` divides.

    Of the spots on a loop, a leg takes the one at which the greatest share of passes `stood`.
    """
    passes, path = ballots.passes, movement.path
    order = np.argsort(passes.spot.astype(np.int64) << 32 | passes.before)
    spot, node = passes.spot[order], passes.nearest[order]
    leg = path.legs.searchsorted(node, "right")
    metres = np.where((np.diff(spot) == 0) & (np.diff(leg) == 0), np.diff(path.along[node]), np.nan)
    like_next = np.flatnonzero(np.abs(np.diff(metres)) < EQUAL_LAPS * metres[1:])
    laps = np.union1d(like_next, like_next + 1)
    series = np.cumsum(np.isnan(metres))  # An animal that roams makes a few equal laps by chance.
    n_equal, n_all = np.bincount(series[laps]), np.bincount(series, metres >= 0)
    laps = laps[2 * n_equal[series[laps]] > n_all[series[laps]]]
    begin, end = ballots.lasts[order[laps]], ballots.firsts[order[laps + 1]]
    laps = laps[cuts.searchsorted(begin) == cuts.searchsorted(end)]
    choices, which = np.unique(leg[laps] << 32 | spot[laps], return_inverse=True)
    shares = np.bincount(which, stood[order[laps]]) / np.bincount(which)
    laps = laps[np.isin(which, best_of(offsets_at(np.diff(choices >> 32, prepend=-1) > 0), shares))]
    return np.isin(np.arange(len(order)), order[np.append(laps, laps + 1)])


def given_ends(movement: Movement, xy: Array, places: GivenPlaces) -> Ends:
    """Cut each pass through one of the user's places, and each turn just short of one."""
    walks, path, legs = movement.walks, movement.path, movement.legs
    begins = marked(len(walks), legs[:-1], legs[:-1] + 1)
    place, steps = steps_touching(xy, begins, places.polygons, walks.ground)
    visits = offsets_at((np.diff(steps, prepend=-2) != 1) | (np.diff(place, prepend=-1) > 0))
    tips = path.fixes[path.tips()]
    beside = places.near(walks.points[tips], movement.habits.blur[walks.owners(tips)], walks.ground)
    firsts = np.append(steps[visits[:-1]] - 1, tips[beside >= 0] - 1)
    lasts = np.append(steps[visits[1:] - 1], tips[beside >= 0] + 1)
    centres = places.centres[np.append(place[visits[:-1]], beside[beside >= 0])]
    turns = tips.searchsorted(lasts, "right") > tips.searchsorted(firsts)
    at_an_end = np.isin(firsts, legs) | np.isin(lasts + 1, legs)
    fixes = np.where(at_an_end & ~turns, -1, _cut_at(movement, firsts, lasts, centres, turns))
    return Ends(firsts, lasts, fixes, 2.0 + turns, _are_brief(movement))


def _cut_at(movement: Movement, firsts: Array, lasts: Array, centres: Array, turns: Array) -> Array:
    """In each run of fixes, the one at the tip if it `turns`, or else the nearest to its centre."""
    path, counts, fixes = movement.path, lasts + 1 - firsts, spanned(firsts, lasts + 1)
    points = movement.walks.points.take(fixes, axis=0)
    nodes = path.fixes.searchsorted((firsts + lasts) // 2, "right") - 1
    centre, came, goes = (
        norms(points - other.repeat(counts, axis=0))
        for other in (centres, path.points[path.came[nodes]], path.points[path.goes[nodes]])
    )
    return fixes[best_of(offsets_of(counts), np.where(turns.repeat(counts), came + goes, -centre))]


def _stays_in(movement: Movement, firsts: Array, lasts: Array) -> tuple[Array, Array]:
    """The start and the stop of the range of stays that overlap each run of fixes."""
    stays = movement.stays
    starts = stays.lasts.searchsorted(firsts, "right")
    return starts, np.maximum(stays.firsts.searchsorted(lasts), starts)


@np.errstate(divide="ignore", invalid="ignore")
def cut(movement: Movement, ends: Ends, reasons: Array) -> tuple[FirstsAndLasts, FirstsAndLasts]:
    """The trips and the stops; why a fix is in no trip is written to its row of `reasons`."""
    walks, stays, legs = movement.walks, movement.stays, movement.legs
    n, own = len(walks), movement.own_stops & ~ends.held
    starts, stops = _stays_in(movement, ends.firsts, ends.lasts)
    waited = starts < stops
    choices = spanned(starts[waited], stops[waited])
    own[choices[best_of(offsets_of((stops - starts)[waited]), stays.seconds[choices])]] = True
    halted = marked(n, stays.firsts[own] + 1, stays.lasts[own] + 1)

    broken = np.zeros(n, dtype=bool)
    broken[legs[:-1]] = True
    still, stayed = _at_rest(movement, halted, broken)
    moving = ~(broken | still)

    codes = np.full(n, Reason.ALONE, dtype=np.int8)
    codes[movement.leaps] = codes[movement.leaps - 1] = Reason.JUMP
    for steps, reason in (
        (still, Reason.TOO_SHORT),
        (stayed, Reason.STOP),
        (moving, Reason.IN_TRACK),
    ):
        codes[steps | np.roll(steps, -1)] = reason
    reasons[walks.rows] = codes

    firsts, lasts = runs_of(moving)
    turns = _clear_cuts(movement, ends.fixes[~waited], ends.rank[~waited], firsts, lasts)
    trips = np.sort(np.append(firsts, turns)), np.sort(np.append(lasts, turns))
    return trips, runs_of(stayed)


def _at_rest(movement: Movement, halted: Array, broken: Array) -> tuple[Array, Array]:
    """The steps that are no travel, and those among them that are part of a stop."""
    walks, habits = movement.walks, movement.habits
    if np.isinf(habits.stop).all():
        return halted, halted
    still = halted | idling(walks, ~(broken | halted), habits)
    firsts, lasts = runs_of(still)
    long = walks.seconds[lasts] - walks.seconds[firsts] >= habits.stop[walks.owners(firsts)]
    long[np.searchsorted(lasts, runs_of(halted)[1])] = True
    return still, marked(len(walks), firsts[long] + 1, lasts[long] + 1)


def _clear_cuts(
    movement: Movement, fixes: Array, rank: Array, firsts: Array, lasts: Array
) -> Array:
    """Those cuts that lie within a run from firsts[i] to lasts[i], and leave no stub of a trip.

    A turn gives way to a stop, or a cut of higher rank, within its horizon; a call to one nearby.
    """
    if not fixes.size:
        return fixes
    walks, habits, path = movement.walks, movement.habits, movement.path
    order = np.argsort(fixes, kind="stable")
    fixes, rank = fixes[order], rank[order]
    run = firsts.searchsorted(fixes) - 1
    inside = (run >= 0) & (fixes < np.append(lasts, -1)[run])
    fixes, rank, run = fixes[inside], rank[inside], run[inside]

    def at(fixes: Array) -> Array:
        return path.along[path.fixes.searchsorted(fixes, "right") - 1]

    owners, here = walks.owners(fixes), at(fixes)
    room = np.where(
        rank > 1,
        2 * habits.blur[owners],
        0.9 * path.horizons[movement.legs.searchsorted(fixes, "right") - 1],
    )
    clear = np.minimum(here - at(firsts[run]), at(lasts[run]) - here) > room
    fixes, rank, run, here, room = (each[clear] for each in (fixes, rank, run, here, room))
    begins = np.diff(here, prepend=-np.inf) > np.maximum(room, np.roll(room, 1))
    begins |= np.diff(run, prepend=-1) > 0
    return fixes[best_of(offsets_at(begins), rank)]
