"""The kernels that find a lane's edge, and follow its tracks from one cross-section to the next.

A *frame* is a section's centre, its heading and its left, as the rows of a (3, 3) array. The last
two are tangent to the sphere, so a point's product with them is its metres ahead and to the left.
A lane's *spread* is the distance from its centre to its edge, which holds about 85% of its tracks.
"""

import math

from geotraj.core.kernels import Array, kernel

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
FORWARDS = 0.3
"""The cosine of 73°. A track that meets a section more obliquely does not count as crossing it."""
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
FANNING = 0.12
"""The most that the spread changes, for each metre along."""
GOLDEN = 0.6180339887498949

helper = kernel(no_cpython_wrapper=True)
Vector = tuple[float, float, float]
Index = tuple[Array, Array, int, Array]
"""`Paths.boxes`, `children` and `n_leaves`, and a stack, whose last entry counts boxes opened."""


@helper
def _dot(points: Array, row: int, axis: Vector) -> float:
    return points[row, 0] * axis[0] + points[row, 1] * axis[1] + points[row, 2] * axis[2]


@helper
def _dot_at(points: Array, position: float, axis: Vector) -> float:
    row = int(position)
    here = _dot(points, row, axis)
    return here + (position - row) * (_dot(points, row + 1, axis) - here)


@helper
def _axes(frame: Array) -> tuple[Vector, Vector, Vector]:
    return (
        (frame[0, 0], frame[0, 1], frame[0, 2]),
        (frame[1, 0], frame[1, 1], frame[1, 2]),
        (frame[2, 0], frame[2, 1], frame[2, 2]),
    )


@helper
def _beyond(boxes: Array, box: int, axis: Vector) -> float:
    """How far a box is from the plane through the origin that is square to the axis."""
    size = (
        boxes[box, 3] * abs(axis[0]) + boxes[box, 4] * abs(axis[1]) + boxes[box, 5] * abs(axis[2])
    )
    return abs(_dot(boxes, box, axis)) - size


@helper
def _cross(points: Array, index: Index, frame: Array, reach: float, out: Array, n: int) -> int:
    """Add each forward crossing of a section to `out`, from row n; give the rows then needed.

    A row is the position, the offset to the left, and the cosine between the two headings.
    """
    boxes, children, n_leaves, stack = index
    centre, heading, side = _axes(frame)
    stack[0], depth = len(boxes) - 1, 1
    while depth:
        depth -= 1
        box = stack[depth]
        stack[-1] += 1
        if box >= n_leaves:
            for child in range(children[box, 0], children[box, 1]):
                stack[depth] = child
                depth += (_beyond(boxes, child, heading) <= 0) & (
                    _beyond(boxes, child, side) <= reach
                )
            continue
        ahead = _dot(points, children[box, 0], heading)
        for vertex in range(children[box, 0], children[box, 1]):
            behind, ahead = ahead, _dot(points, vertex + 1, heading)
            if (behind <= 0) & (ahead > 0):
                left, fraction = _dot(points, vertex, side), behind / (behind - ahead)
                aside = _dot(points, vertex + 1, side) - left
                left += fraction * aside
                if abs(left) <= reach and _dot(points, vertex, centre) > 0:
                    if n < len(out):
                        out[n, 0], out[n, 1] = vertex + 0.999999 * fraction, left
                        out[n, 2] = (ahead - behind) / math.sqrt((ahead - behind) ** 2 + aside**2)
                    n += 1
    return n


@kernel
def cross_all(
    points: Array, index: Index, frames: Array, reaches: Array, out: Array, ends: Array
) -> None:
    """`_cross` for several sections. Those of section i end at row ends[i + 1]."""
    for i in range(len(frames)):
        ends[i + 1] = _cross(points, index, frames[i], reaches[i], out, ends[i])


@helper
def _move(frame: Array, turn: float, ahead: float, left: float) -> None:
    """Turn the frame to the left by so many radians, then move it over the sphere."""
    cosine, sine, squared = (
        math.cos(turn),
        math.sin(turn),
        frame[0, 0] ** 2 + frame[0, 1] ** 2 + frame[0, 2] ** 2,
    )
    shrink = 1 / math.sqrt(1 + (ahead * ahead + left * left) / squared)
    for axis in range(3):
        centre, h, side = frame[0, axis], frame[1, axis], frame[2, axis]
        h, side = h * cosine + side * sine, side * cosine - h * sine
        frame[0, axis] = (centre + ahead * h + left * side) * shrink
        frame[1, axis] = (h - centre * (ahead / squared)) * shrink
        frame[2, axis] = (side - centre * (left / squared)) * shrink


@helper
def _turn(
    points: Array, gap: Array, position: float, sign: int, frame: Array, far: float, reach: float
) -> tuple[float, float]:
    """Where a track first gets so far from a position, and the angle of its way there.

    It goes with its own direction, or against it if `sign` is -1. The position is -1 if it ends.
    """
    _, heading, side = _axes(frame)
    x0, y0 = _dot_at(points, position, heading), _dot_at(points, position, side)
    x = y = distance = 0.0
    segment = int(position)
    while segment >= 0 and gap[segment] <= reach:
        vertex = segment + (sign > 0)
        x1, y1 = _dot(points, vertex, heading) - x0, _dot(points, vertex, side) - y0
        further = math.sqrt(x1 * x1 + y1 * y1)
        if further >= far:
            part = (far - distance) / (further - distance)
            angle = math.atan2(sign * (y + part * (y1 - y)), sign * (x + part * (x1 - x)))
            return position + part * (vertex - position), angle
        x, y, distance, position, segment = x1, y1, further, float(vertex), segment + sign
    return -1.0, math.atan2(sign * y, sign * x + 1e-300)


@helper
def _advance(
    points: Array, gap: Array, position: float, sign: int, frame: Array, far: float, reach: float
) -> float:
    """Where a track next crosses the section; -1 if it ends or strays so far from it first."""
    _, heading, side = _axes(frame)
    short = -sign * _dot_at(points, position, heading)
    segment = int(position)
    while short > 0:
        if segment < 0 or gap[segment] > reach:
            return -1.0
        vertex = segment + (sign > 0)
        beyond = sign * _dot(points, vertex, heading)
        if beyond > 0:
            return position + (vertex - position) * short / (short + beyond)
        if abs(_dot(points, vertex, side)) - beyond > far:
            return -1.0
        short, position, segment = 1e-300 - beyond, float(vertex), segment + sign
    return position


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
    needed = 2 * least - 1 if least < 5 else 9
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
        abs(_turn(points, gap, position, sign, frame, far, reach)[1]) < TOGETHER
        and abs(_turn(points, gap, position, -sign, frame, far, reach)[1]) < 2 * TOGETHER
    )


@kernel
def judge_seeds(
    points: Array, gap: Array, sag: Array, index: Index, claims: Array, judged: Array, seeds: Array,
    frames: Array, spread: float, least: int, found: Array, offsets: Array, scores: Array,
) -> None:  # fmt: skip
    """Score each seed by the free tracks inside its edge, and centre its frame.

    The score stays 0 unless the traffic has an edge, most of it goes straight, and enough is free.
    """
    zero, reach = 0 * least, REACH * spread  # A literal 0 would compile each helper twice.
    for i in range(len(seeds)):
        if judged[int(seeds[i])] > 0.9 * spread:
            continue
        frame = frames[i]
        end, angle = _turn(points, gap, seeds[i], zero + 1, frame, reach, reach)
        _move(frame, angle, 0.0, 0.0)
        if end < 0 or not _goes_straight(points, gap, seeds[i], frame, spread, zero + 1):
            continue
        n, forwards, centre, has_edge = zero, zero, 0.0, False
        for look in REACH + 1, SURROUNDINGS + 1:  # The nearer look rules most seeds out.
            crossed = _cross(points, index, frame, look * spread, found, zero)
            n = forwards = zero
            for row in range(crossed if crossed < len(found) else len(found)):
                offsets[n], found[n, 0] = found[row, 1], found[row, 0]
                forwards += abs(offsets[n]) <= spread and found[row, 2] > FORWARDS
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
        passing = forwards if forwards > inside else inside
        has_edge &= straight * inside >= MAJORITY * asked * passing
        if has_edge and free >= least and free >= CLAIMED * inside:
            scores[i] = free
            _move(frame, 0.0, 0.0, centre)


@helper
def _way_here(line: Array, n: int, frame: Array, sign: int, far: float) -> float:
    """The angle of the way that the line of the first n centres came, from so far back."""
    _, heading, side = _axes(frame)
    x = y = 0.0
    while n > 0 and x * x + y * y < far * far:
        n -= 1
        x, y = _dot(line, n, heading), _dot(line, n, side)
    return math.atan2(-sign * y, -sign * x)


@helper
def _centre_and_spread(offsets: Array, n: int, spread: float, least: int) -> tuple[float, float]:
    """Those of all the offsets, or at a fork those of the busier branch."""
    centre, radius = 0.0, math.inf
    for branch in 0.1 * spread, 0.3 * spread:
        mode = _mode(offsets, n, branch)
        if 3 * _near(offsets, n, mode, branch)[0] >= n and _has_edge(
            offsets, n, mode, branch, least
        ):
            centre, radius = mode, REACH * branch
    count, middle = _near(offsets, n, centre, radius)
    deviation = 0.0
    for i in range(n):
        deviation += abs(offsets[i] - middle) if abs(offsets[i] - centre) <= radius else 0.0
    return middle, SPREAD * deviation / (count - 0.5)


@kernel
def follow(
    points: Array, gap: Array, sag: Array, index: Index, claims: Array, frame: Array,
    spread: float, widest: float, fixed: bool, sign: int, least: int, found: Array, cohort: Array, values: Array,
    out: Array,
) -> int:  # fmt: skip
    """Write the centre and spread of each section, on from the frame or back; give their number.

    A cohort of tracks steers. It stops where too few go on together; or where it comes round to itself,
    and then the number is negative.
    """
    fewest, stride = 3 if least > 3 else least, SHORTEST_STRIDE
    n = m = zero = 0 * least  # A literal 0 would compile each helper twice.
    while n < len(out) and spread <= widest:
        out[n, 0], out[n, 1], out[n, 2], out[n, 3] = frame[0, 0], frame[0, 1], frame[0, 2], spread
        n, reach = n + 1, REACH * spread
        if m < 0.75 * COHORT:
            crossed, wanted = _cross(points, index, frame, reach, found, zero), COHORT - m
            free, way = zero, _way_here(out, n, frame, sign, BACKWARD * spread)
            for row in range(crossed if crossed < len(found) else len(found)):
                found[free, 0] = found[row, 0]
                free += found[row, 2] > LIKE_HEADED and _is_free(claims, found[row, 0])
            for row in range(free):
                position = cohort[m] = found[row, 0]
                drawn = free <= COHORT or int(position) * GOLDEN % 1 * free < 1.5 * wanted
                if drawn and m < ROOM and not _near(cohort, m, position, 1.0)[0]:
                    end, angle = _turn(
                        points, gap, position, -sign, frame, BACKWARD * spread, reach
                    )
                    m += n == 1 or abs(angle - way) < ALONGSIDE * (1 if end >= 0 else 2)
        while True:
            voters = zero
            for i in range(m):
                end, angle = _turn(points, gap, cohort[i], sign, frame, stride * spread, reach)
                values[voters] = angle
                voters += end >= 0 and abs(angle) < 1.6 and _is_free(claims, end - 1e-7)
            turn = _mode(values, voters, TOGETHER)
            going = _near(values, voters, turn, TOGETHER)[0]
            steady = going >= 0.85 * m and abs(turn) * stride < 0.7
            if steady or stride <= SHORTEST_STRIDE:
                break
            stride /= 2
        if voters < fewest:
            break
        step = stride * spread
        _move(frame, turn, sign * step, 0.0)
        kept, blur, side = zero, 0.0, _axes(frame)[2]
        for i in range(m):
            position = _advance(points, gap, cohort[i], sign, frame, step + 2 * reach, reach)
            if position >= 0 and _is_free(claims, position):
                cohort[kept], values[kept] = position, _dot_at(points, position, side)
                if abs(values[kept]) <= reach + sag[int(position)]:
                    blur += math.sqrt(sag[int(position)])
                    kept += 1
        m = kept
        if m < fewest:
            break
        centre, scatter = _centre_and_spread(values, m, spread, least)
        _move(frame, 0.0, 0.0, centre)
        blur = (blur / m) ** 2
        change = ((scatter if scatter > blur else blur) - spread) / 2
        if not fixed:
            spread += (
                FANNING * step if change > FANNING * step else change * (1 if change > 0 else 0.5)
            )
        if steady and abs(turn) * stride < 0.35 and stride < LONGEST_STRIDE:
            stride *= 2
        if _comes_round(out, n, frame, reach, sign):
            return -n
    return n


@helper
def _comes_round(out: Array, n: int, frame: Array, reach: float, sign: int) -> bool:
    """Whether the line of the first n centres crosses the section, the same way, within reach."""
    _, heading, side = _axes(frame)
    for i in range(n - 2):
        if sign * _dot(out, i, heading) <= 0 < sign * _dot(out, i + 1, heading):
            ahead = sign * (_dot(out, i + 1, heading) - _dot(out, i, heading))
            left, right = _dot(out, i, side), _dot(out, i + 1, side)
            if abs(left + right) < 2 * reach and abs(left - right) < ahead:
                return True
    return False
