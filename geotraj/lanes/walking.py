"""The kernels that find where tracks cross a section, and walk along them from there.

A *frame* is a section's centre, its heading and its left, as the rows of a (3, 3) array. The last
two are tangent to the sphere, so a point's product with them is its metres ahead and to the left.
"""

import math

from numpy import uintp

from geotraj.core.kernels import Array, kernel

FORWARDS = 0.3
"""The cosine of 73°. A track that meets a section more obliquely does not count as crossing it."""

helper = kernel(no_cpython_wrapper=True)
Vector = tuple[float, float, float]
Index = tuple[Array, Array, int, Array]
"""`Paths.boxes`, `children` and `n_leaves`, and a queue, whose first entry counts boxes opened."""


@helper
def dot(points: Array, row: int, axis: Vector) -> float:
    i = uintp(row)  # numba tests each signed index for being negative.
    return points[i, 0] * axis[0] + points[i, 1] * axis[1] + points[i, 2] * axis[2]


@helper
def dot_at(points: Array, position: float, axis: Vector) -> float:
    row = int(position)
    here = dot(points, row, axis)
    return here + (position - row) * (dot(points, row + 1, axis) - here)


@helper
def axes(frame: Array) -> tuple[Vector, Vector, Vector]:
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
    return abs(dot(boxes, box, axis)) - size


@helper
def cross(points: Array, index: Index, frame: Array, reach: float, out: Array, n: int) -> int:
    """Add each forward crossing of a section to `out`, from row n; give the rows then needed.

    A row is the position, the offset to the left, and the cosine between the two headings. Boxes,
    leaves and segments are queued in turn with no branch on the data, so memory is read ahead.
    """
    boxes, children, n_leaves, queue = index
    centre, heading, side = axes(frame)
    queue[1], head, tail = len(boxes) - 1, 1, 2
    while head < tail and queue[uintp(head)] >= n_leaves:
        box, head = uintp(queue[uintp(head)]), head + 1
        for child in range(uintp(children[box, 0]), uintp(children[box, 1])):
            queue[uintp(tail)] = child
            tail += (_beyond(boxes, child, heading) <= 0) & (_beyond(boxes, child, side) <= reach)
    queue[0], end = queue[0] + tail - 1, tail
    for leaf in range(head, tail):
        box = uintp(queue[uintp(leaf)])
        ahead = dot(points, uintp(children[box, 0]), heading)
        for vertex in range(uintp(children[box, 0]), uintp(children[box, 1])):
            behind, ahead = ahead, dot(points, vertex + uintp(1), heading)
            queue[uintp(end)] = vertex
            end += (behind <= 0) & (ahead > 0)
    for segment in range(tail, end):
        vertex = uintp(queue[uintp(segment)])  # type: ignore[assignment]
        behind, ahead = dot(points, vertex, heading), dot(points, vertex + uintp(1), heading)
        left, fraction = dot(points, vertex, side), behind / (behind - ahead)
        aside = dot(points, vertex + uintp(1), side) - left
        left += fraction * aside
        cosine = (ahead - behind) / math.sqrt((ahead - behind) ** 2 + aside**2)
        if n < len(out):
            row = uintp(n)
            out[row, 0], out[row, 1], out[row, 2] = vertex + 0.999999 * fraction, left, cosine
        n += (abs(left) <= reach) & (cosine > FORWARDS) & (dot(points, vertex, centre) > 0)
    return n


@kernel
def cross_all(
    points: Array, index: Index, frames: Array, reaches: Array, out: Array, ends: Array
) -> None:
    """`cross` for several sections. Those of section i end at row ends[i + 1]."""
    for i in range(len(frames)):
        ends[i + 1] = cross(points, index, frames[i], reaches[i], out, ends[i])


@helper
def move(frame: Array, turn: float, ahead: float, left: float) -> None:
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
def look_ahead(
    points: Array, gap: Array, position: float, sign: int, frame: Array, far: float, reach: float
) -> tuple[float, float]:
    """Where a track first gets so far from a position, and the angle of its way there.

    It goes with its own direction, or against it if `sign` is -1. The position is -1 if it ends.
    """
    _, heading, side = axes(frame)
    x0, y0 = dot_at(points, position, heading), dot_at(points, position, side)
    x = y = distance = 0.0
    segment = int(position)
    while segment >= 0 and gap[segment] <= reach:
        vertex = segment + (sign > 0)
        x1, y1 = dot(points, vertex, heading) - x0, dot(points, vertex, side) - y0
        further = math.sqrt(x1 * x1 + y1 * y1)
        if further >= far:
            part = (far - distance) / (further - distance)
            angle = math.atan2(sign * (y + part * (y1 - y)), sign * (x + part * (x1 - x)))
            return position + part * (vertex - position), angle
        x, y, distance, position, segment = x1, y1, further, float(vertex), segment + sign
    return -1.0, math.atan2(sign * y, sign * x + 1e-300)


@helper
def advance(
    points: Array, gap: Array, position: float, sign: int, frame: Array, far: float, reach: float
) -> float:
    """Where a track next crosses the section; -1 if it ends or strays so far from it first."""
    _, heading, side = axes(frame)
    short = -sign * dot_at(points, position, heading)
    segment = int(position)
    while short > 0:
        if segment < 0 or gap[segment] > reach:
            return -1.0
        vertex = segment + (sign > 0)
        beyond = sign * dot(points, vertex, heading)
        if beyond > 0:
            return position + (vertex - position) * short / (short + beyond)
        if abs(dot(points, vertex, side)) - beyond > far:
            return -1.0
        short, position, segment = 1e-300 - beyond, float(vertex), segment + sign
    return position
