"""How well lanes agree with a road map, a known network, and the tracks that cross a gate."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

GATES = [
    ("ais_hampton_roads.csv", (-76.17, 36.965), (-76.16, 37.01)),
    ("ais_hampton_roads.csv", (-76.36, 36.93), (-76.32, 36.93)),
    ("ais_brest.parquet", (-4.83, 48.03), (-4.72, 48.03)),
    ("ais_brest.parquet", (-5.45, 47.65), (-4.85, 47.95)),
    ("ais_brest.parquet", (-4.57, 48.355), (-4.55, 48.325)),
    ("storks.parquet", (2.0, 43.2), (3.6, 42.6)),
]


def at_gate(lines, a, b, weights=None):
    """The summed weights of the lines that end up across a gate to its left, and to its right."""
    xy, line = shapely.get_coordinates(np.asarray(lines), return_index=True)
    gate = np.subtract(b, a)
    ahead, left = (xy - a) @ gate / (gate @ gate), (xy - a) @ [-gate[1], gate[0]]
    i = np.flatnonzero((line[1:] == line[:-1]) & ((left[1:] > 0) != (left[:-1] > 0)))
    where = ahead[i] + (ahead[i + 1] - ahead[i]) * left[i] / (left[i] - left[i + 1])
    i = i[(where >= 0) & (where <= 1)]
    weights = np.ones(len(lines), int) if weights is None else np.asarray(weights)
    return tuple(int(weights[np.unique(line[i[way]])].sum()) for way in (left[i] <= 0, left[i] > 0))


def agree(carried, crossed):
    return all(abs(a - b) <= max(3, b / 5) for a, b in zip(carried, crossed, strict=True))


def gates_that_agree(found, n=100):
    """The share of gates, each two widths long and across a lane, at which the lanes agree."""
    tracks, lanes = found.tracks.geometry, found.lanes
    if tracks.crs.is_geographic:
        lon, lat = tracks.get_coordinates().median()
        crs = f"+proj=aeqd +lon_0={lon} +lat_0={lat}"
        tracks, lanes = tracks.to_crs(crs), lanes.to_crs(crs)
    rng, long, agreed = np.random.default_rng(0), lanes[lanes["length"] > 2 * lanes.width], []
    for lane in long.iloc[rng.integers(len(long), size=n)].itertuples():
        where = rng.uniform(0.15, 0.85) + np.array([-0.02, 0, 0.02])
        points = lane.geometry.interpolate(where, normalized=True)
        behind, here, ahead = shapely.get_coordinates(points)
        left = (ahead - behind)[::-1] * [-1, 1] * lane.width / np.hypot(*(ahead - behind))
        gate = here + left, here - left
        near = tracks.iloc[tracks.sindex.query(shapely.LineString(gate))]
        carried = at_gate(lanes.geometry, *gate, lanes.n_tracks)
        agreed.append(agree(carried[:1], at_gate(near, *gate)[:1]))
    return np.mean(agreed)


def widths_astray(found):
    """For each lane, its greatest distance from the nearest of its own tracks, in its widths."""
    astray = []
    for lane, passes in found.passes.groupby("lane"):
        line, width = found.lanes.loc[lane, ["geometry", "width"]]
        points = line.interpolate(np.linspace(0, 1, 50), normalized=True)
        own = shapely.multilinestrings(found.tracks.geometry.values[passes.track.unique()])
        astray.append(shapely.distance(points, own).max() / width)
    return np.array(astray)


def against_scene(scene, found):
    """Whether each true junction has one found near it; how many more were found; and whether
    each stretch's count is within 5% or one track."""
    nodes = found.nodes[found.nodes.n_in + found.nodes.n_out > 2].get_coordinates().to_numpy()
    apart = np.linalg.norm(np.reshape(scene.junctions, (-1, 1, 2)) - nodes, axis=2)
    near = coo_array(apart < max(6 * scene.scatter, scene.step / 2, 30)).tocsr()
    met, counts = maximum_bipartite_matching(near, "column") >= 0, []
    for middle, heading, count in scene.edges():
        left = heading[::-1] * [-5, 5] * scene.scatter
        lanes = found.lanes
        carried = at_gate(lanes.geometry, middle + left, middle - left, lanes.n_tracks)[0]
        counts.append(abs(carried - count) <= max(1, 0.05 * count))
    return met, len(nodes) - met.sum(), np.array(counts)


class RoadMap:
    """Marks every 10 m, near each other within 20 m and 45°. Roads count in both directions."""

    def __init__(self, roads, tracks):
        roads = shapely.get_parts(np.asarray(roads))
        self.roads = _marks(np.concatenate([roads, shapely.reverse(roads)]))
        mark, road, metres = _near(_marks(np.asarray(tracks)), self.roads)
        order = np.argsort(metres, kind="stable")
        nearest = order[np.unique(mark[order], return_index=True)[1]]
        self.traffic = np.bincount(road[nearest], minlength=len(self.roads[0]))

    def scores(self, lines):
        """Precision, where each road mark pairs with one lane mark at most; recall; and F."""
        marks = _marks(np.asarray(lines))
        mark, road, _ = _near(marks, self.roads)
        used = self.traffic[road] > 0
        shape = len(marks[0]), len(self.traffic)
        pairs = coo_array((np.ones(used.sum()), (mark[used], road[used])), shape=shape).tocsr()
        precision = (maximum_bipartite_matching(pairs, "column") >= 0).mean()
        recall = np.isin(np.flatnonzero(self.traffic >= 10), road).mean()
        return precision, recall, 2 * precision * recall / (precision + recall)

    def covered(self, points):
        """F for points with no heading, which may pair with any road mark near them."""
        to_road = KDTree(self.roads[0][self.traffic > 0]).query(points)[0]
        to_point = KDTree(points).query(self.roads[0][self.traffic >= 10])[0]
        precision, recall = (to_road <= 20).mean(), (to_point <= 20).mean()
        return 2 * precision * recall / (precision + recall)


def _marks(lines):
    xy, line = shapely.get_coordinates(lines, return_index=True)
    moves = np.diff(xy, axis=0)
    steps = np.hypot(*moves.T) * (np.diff(line) == 0)
    along = np.append(0, np.cumsum(steps))
    starts = along[np.searchsorted(line, np.arange(len(lines)))]
    lengths = shapely.length(lines)
    metres = np.concatenate([a + np.arange(5, n, 10) for a, n in zip(starts, lengths, strict=True)])
    i = along.searchsorted(metres, side="right").clip(1, len(steps)) - 1
    headings = moves[i] / steps[i, None]
    return xy[i] + headings * (metres - along[i])[:, None], headings


def _near(some, others):
    pairs = KDTree(some[0]).sparse_distance_matrix(KDTree(others[0]), 20, output_type="ndarray")
    pairs = pairs[(some[1][pairs["i"]] * others[1][pairs["j"]]).sum(axis=1) >= np.sqrt(0.5)]
    return pairs["i"], pairs["j"], pairs["v"]
