"""The kernels that find a lane's edge, and follow its tracks from one cross-section to the next.

A lane's *spread* is the distance from its centre to its edge, which holds about 85% of its tracks.
"""

import math

from geotraj.core.kernels import Array, kernel
from geotraj.lanes.walking import Index, advance, axes, cross, dot, dot_at, helper, look_ahead, move

REACH = 2.6
"""In spreads: how far from its centre a track is still on a lane."""
SURROUNDINGS = 8.0
"""In spreads: a few tracks are no chance cluster if little else passes within this."""
EDGE = 0.7
"""Traffic has an edge if this share of what is within reach is within the spread."""
SPREAD = 1.8
"""In mean deviations from the centre."""
LIKE_HEADED = 0.8
"""The cosine of 37°."""
MAJORITY = 0.5
"""Of all that cross a section forwards within reach, this share must go along the lane."""
CLAIMED = 0.3
"""What a track that is on another lane counts for, against a new lane in the same place."""
TOGETHER = 0.4
"""Radians. Tracks that turn further from the majority's way have left it."""
COHORT, ROOM = 24, 64
"""About so many tracks steer a lane, however busy it is; and never more than so many."""
BACKWARD, ALONGSIDE = 6.0, 0.25
"""A new track steers if, over so many spreads, it came the lane's way within so many radians."""
SHORTEST_STRIDE, LONGEST_STRIDE = 1.5, 12.0
"""In spreads: the step between sections, which is long where the lane is straight and steady."""
STEADY, SWERVE = 0.85, 0.7
"""A step is steady if this share of the cohort keeps together, and it bends by so few spreads."""
FEWEST = 3
"""So many tracks can steer a lane through a lapse, or link it to another."""
SIGNIFICANT = 9
"""The log-likelihood ratio of an edge. Five tracks with nothing in their surroundings reach it."""
FANNING = 0.12
"""The most that the spread changes, for each metre along."""
CROWD, OUTNUMBERED = 32.0, 3.0
"""Under half a cohort, with so many times as many free and like-headed tracks within so many
spreads, may be a chance thread in a wider lane. They wait until that has claimed its own."""
GOLDEN = 0.6180339887498949

Ways = tuple[Array, Array, Array, Array]
"""`Paths.points`, `gap` and `sag`, and the claims."""


@helper
def _near(values: Array, n: int, centre: float, radius: float) -> tuple[int, float]:
    """The number of the first n values that are within the radius, and their mean."""
    count, total = 0, 0.0
    for i in range(n):
        inside = abs(values[i] - centre) <= radius
        count += inside
        total += values[i] if inside else 0.0
    return count, total / count if count else centre


@helper
def _mode(values: Array, n: int, radius: float) -> float:
    """The mean of the first n values about the one that has the most others near it."""
    best, most = 0.0, 0.0
    for i in range(n):
        density = 0.0
        for j in range(n):
            closeness = radius * radius - (values[i] - values[j]) ** 2
            density += closeness if closeness > 0 else 0.0
        if density > most:
            best, most = values[i], density
    return _near(values, n, best, radius)[1]


@helper
def _surprise(inside: int, n: int, ratio: float) -> float:
    """The log-likelihood ratio against even traffic, of so many of n in one part in `ratio`."""
    outside = n - inside + 1e-9
    return inside * math.log(inside * ratio / n) + outside * math.log(outside / (n - n / ratio))


@helper
def _has_edge(offsets: Array, n: int, centre: float, spread: float, least: int) -> bool:
    """Whether most traffic within reach is within the spread, and not by chance."""
    inside = _near(offsets, n, centre, spread)[0]
    reached = _near(offsets, n, centre, REACH * spread)[0]
    if inside < least or inside < EDGE * reached:
        return False
    around = _near(offsets, n, centre, SURROUNDINGS * spread)[0]
    needed = SIGNIFICANT if 2 * least > SIGNIFICANT else 2 * least - 1
    return _surprise(inside, reached, REACH) >= needed or (
        inside * SURROUNDINGS > around and _surprise(inside, around, SURROUNDINGS) >= needed
    )


@helper
def _is_free(claims: Array, position: float) -> bool:
    return not claims[int(position), 0] <= position % 1 <= claims[int(position), 1]


@helper
def _goes_straight(
    points: Array, gap: Array, position: float, frame: Array, spread: float, sign: int
) -> bool:
    """Whether a track goes on along the heading, and came from roughly behind."""
    far, reach = BACKWARD * spread, REACH * spread
    return (
        abs(look_ahead(points, gap, position, sign, frame, far, reach)[1]) < TOGETHER
        and abs(look_ahead(points, gap, position, -sign, frame, far, reach)[1]) < 2 * TOGETHER
    )


@kernel
def judge_seeds(
    ways: Ways, index: Index, judged: Array, seeds: Array, frames: Array, spread: float, least: int,
    found: Array, offsets: Array, scores: Array,
) -> None:  # fmt: skip
    """Score each seed by the free tracks inside its edge, and centre its frame.

    The score stays 0 unless the traffic has an edge, most of it goes straight, and enough is free.
    """
    points, gap, sag, claims = ways
    zero, reach = 0 * least, REACH * spread  # A literal 0 would compile each helper twice.
    for i in range(len(seeds)):
        frame = frames[i]
        end, angle = look_ahead(points, gap, seeds[i], zero + 1, frame, reach, reach)
        move(frame, angle, 0.0, 0.0)
        if end < 0 or not _is_free(claims, end - 1e-7):
            continue
        if not _goes_straight(points, gap, seeds[i], frame, spread, zero + 1):
            continue
        n, centre, has_edge = zero, 0.0, False
        for look in REACH + 1, SURROUNDINGS + 1:  # The nearer look rules most seeds out.
            crossed = cross(points, index, frame, look * spread, found, zero)
            n = zero
            for row in range(crossed if crossed < len(found) else len(found)):
                offsets[n], found[n, 0] = found[row, 1], found[row, 0]
                n += found[row, 2] > LIKE_HEADED
            centre = _near(offsets, n, _near(offsets, n, 0.0, 1.5 * spread)[1], spread)[1]
            has_edge = _has_edge(offsets, n, centre, spread, least)
            if not has_edge:
                break
        inside = free = asked = straight = zero
        for row in range(n):
            position = found[row, 0]
            if abs(offsets[row] - centre) <= spread:
                judged[int(position)] = spread
                inside += 1
                free += _is_free(claims, position) and sag[int(position)] <= spread
                if has_edge and int(position) * GOLDEN % 1 * n < COHORT:
                    asked += 1
                    straight += _goes_straight(points, gap, position, frame, spread, zero + 1)
        has_edge &= straight >= MAJORITY * asked
        if has_edge and free >= least and free >= CLAIMED * inside:
            move(frame, 0.0, 0.0, centre)
            crowd = zero
            if 2 * inside < COHORT:
                crossed = cross(points, index, frame, CROWD * spread, found, zero)
                for row in range(crossed if crossed < len(found) else len(found)):
                    crowd += found[row, 2] > LIKE_HEADED and _is_free(claims, found[row, 0])
            scores[i] = free if crowd < OUTNUMBERED * inside else 0


@helper
def _way_here(line: Array, n: int, frame: Array, sign: int, far: float) -> float:
    """The angle of the way that the line of the first n centres came, from so far back."""
    _, heading, side = axes(frame)
    x = y = 0.0
    while n > 0 and x * x + y * y < far * far:
        n -= 1
        x, y = dot(line, n, heading), dot(line, n, side)
    return math.atan2(-sign * y, -sign * x)


@helper
def _centre_and_spread(offsets: Array, n: int, spread: float, least: int) -> tuple[float, float]:
    """Those of all the offsets, or at a fork those of the busier branch."""
    centre, radius = 0.0, math.inf
    for branch in 0.1 * spread, 0.3 * spread:
        mode = _mode(offsets, n, branch)
        busy = 3 * _near(offsets, n, mode, branch)[0] >= n
        if busy and _has_edge(offsets, n, mode, branch, least):
            centre, radius = mode, REACH * branch
    count, middle = _near(offsets, n, centre, radius)
    deviation = 0.0
    for i in range(n):
        deviation += abs(offsets[i] - middle) if abs(offsets[i] - centre) <= radius else 0.0
    return middle, SPREAD * deviation / (count - 0.5)


@helper
def _recruit(
    ways: Ways, index: Index, frame: Array, spread: float, sign: int, way: float, found: Array,
    cohort: Array, m: int,
) -> int:  # fmt: skip
    """Fill a cohort of m with free tracks that came this way (any, if NaN); give its new size."""
    points, gap, _, claims = ways
    free, wanted, reach = 0 * m, COHORT - m, REACH * spread
    crossed = cross(points, index, frame, reach, found, free)
    for row in range(crossed if crossed < len(found) else len(found)):
        found[free, 0] = found[row, 0]
        free += found[row, 2] > LIKE_HEADED and _is_free(claims, found[row, 0])
    for row in range(free):
        position = cohort[m] = found[row, 0]
        drawn = free <= COHORT or int(position) * GOLDEN % 1 * free < 1.5 * wanted
        if drawn and m < ROOM and not _near(cohort, m, position, 1.0)[0]:
            end, angle = look_ahead(points, gap, position, -sign, frame, BACKWARD * spread, reach)
            m += not abs(angle - way) >= ALONGSIDE * (1 if end >= 0 else 2)
    return m


@kernel
def follow(
    ways: Ways, index: Index, frame: Array, spread: float, widest: float, fixed: bool, sign: int,
    least: int, found: Array, cohort: Array, values: Array, out: Array,
) -> int:  # fmt: skip
    """Write the centre and spread of each section, on from the frame or back; give their number.

    A cohort of tracks steers. It stops where too few go on together, where it is wider than
    `widest`, or where it comes round to itself, and then the number is negative.
    """
    points, gap, sag, claims = ways
    fewest, stride = FEWEST if least > FEWEST else least, SHORTEST_STRIDE
    n = m = zero = 0 * least  # A literal 0 would compile each helper twice.
    while n < len(out) and spread <= widest:
        out[n, 0], out[n, 1], out[n, 2], out[n, 3] = frame[0, 0], frame[0, 1], frame[0, 2], spread
        n, reach = n + 1, REACH * spread
        if m < 0.75 * COHORT:
            way = _way_here(out, n, frame, sign, BACKWARD * spread) if n > 1 else math.nan
            m = _recruit(ways, index, frame, spread, sign, way, found, cohort, m)
        while True:
            voters = zero
            for i in range(m):
                end, angle = look_ahead(points, gap, cohort[i], sign, frame, stride * spread, reach)
                values[voters] = angle
                voters += end >= 0 and abs(angle) < math.pi / 2 and _is_free(claims, end - 1e-7)
            turn = _mode(values, voters, TOGETHER)
            swerve = abs(turn) * stride
            steady = _near(values, voters, turn, TOGETHER)[0] >= STEADY * m and swerve < SWERVE
            if steady or stride <= SHORTEST_STRIDE:
                break
            stride /= 2
        if voters < fewest:
            break
        step = stride * spread
        stride *= 2 if steady and 2 * swerve < SWERVE and stride < LONGEST_STRIDE else 1
        move(frame, turn, sign * step, 0.0)
        kept, roots, side = zero, 0.0, axes(frame)[2]
        for i in range(m):
            position = advance(points, gap, cohort[i], sign, frame, step + 2 * reach, reach)
            if position >= 0 and _is_free(claims, position):
                cohort[kept], values[kept] = position, dot_at(points, position, side)
                if abs(values[kept]) <= reach + sag[int(position)]:
                    roots += math.sqrt(sag[int(position)])
                    kept += 1
        m = kept
        if m < fewest:
            break
        centre, scatter = _centre_and_spread(values, m, spread, least)
        move(frame, 0.0, 0.0, centre)
        usual_sag = (roots / m) * (roots / m)  # No lane is narrower than its fixes can tell.
        change = (scatter if scatter > usual_sag else usual_sag) - spread
        change = change / 4 if change < 0 else change / 2
        spread += 0 if fixed else FANNING * step if change > FANNING * step else change
        if _comes_round(out, n, frame, reach, sign):
            return -n
    return n


@helper
def _comes_round(out: Array, n: int, frame: Array, reach: float, sign: int) -> bool:
    """Whether the line of the first n centres crosses the section, the same way, within reach."""
    _, heading, side = axes(frame)
    for i in range(n - 2):
        if sign * dot(out, i, heading) <= 0 < sign * dot(out, i + 1, heading):
            ahead = sign * (dot(out, i + 1, heading) - dot(out, i, heading))
            left, right = dot(out, i, side), dot(out, i + 1, side)
            if abs(left + right) < 2 * reach and abs(left - right) < ahead:
                return True
    return False
