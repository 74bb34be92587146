"""Networks with known graphs, and tracks that travel them."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import shapely
from geopandas import GeoDataFrame


class Scene(NamedTuple):
    """`ways` has a count for each list of corners. `junctions` are where ways part or meet.

    `drift` and `noise` are in scatters; `partial` and `wanderers` are shares of the tracks.
    """

    ways: list
    junctions: list
    scatter: float = 5.0
    step: float = 20.0
    partial: float = 0.0
    wanderers: float = 0.0
    drift: float = 0.7
    noise: float = 0.3

    def tracks(self, seed=0, times=1):
        rng = np.random.default_rng(seed)
        lines = [self._track(rng, way) for way, n in self.ways for _ in range(n * times)]
        corners = np.vstack([way for way, _ in self.ways])
        n_wanderers = round(len(lines) * self.wanderers / (1 - self.wanderers))
        lines += wanderers(rng, n_wanderers, corners.min(0) - 200, corners.max(0) + 200)
        return GeoDataFrame(geometry=lines)

    def _track(self, rng, way):
        """Each track keeps to a side, drifts about it, and has noise on every fix."""
        line = shapely.LineString(way)
        low, high = 0, line.length
        if rng.random() < self.partial:
            low, high = np.array([rng.uniform(0, 0.4), rng.uniform(0.6, 1)]) * line.length
        along = np.r_[low, np.arange(low + rng.uniform(0, self.step), high, self.step), high]
        here, behind, ahead = (
            shapely.get_coordinates(line.interpolate((along + shift).clip(0)))
            for shift in np.array([0, -4, 4]) * self.scatter
        )
        heading = (ahead - behind) / np.hypot(*(ahead - behind).T)[:, None]
        wave = np.sin(along / (self.scatter * rng.uniform(20, 60)) + rng.uniform(0, 7))
        side = self.scatter * (0.8 * rng.normal() + self.drift * rng.normal() * wave)
        noise = rng.normal(0, self.noise * self.scatter, here.shape)
        return shapely.LineString(here + side[:, None] * heading[:, ::-1] * [-1, 1] + noise)

    def edges(self):
        """The middle, heading and traffic of each straight stretch."""
        counts = Counter()
        for way, n in self.ways:
            counts.update(dict.fromkeys(pairwise(map(tuple, way)), n))
        for (a, b), n in counts.items():
            move = np.subtract(b, a)
            yield np.add(a, b) / 2, move / np.hypot(*move), n


def wanderers(rng, n, low, high, steps=60):
    """Smooth random walks that begin anywhere in a box."""
    headings = rng.uniform(0, 7, (n, 1)) + rng.normal(0, 0.25, (n, steps)).cumsum(axis=1)
    moves = np.stack([np.cos(headings), np.sin(headings)], axis=-1) * np.max(high - low) / steps
    return list(shapely.linestrings(rng.uniform(low, high, (n, 1, 2)) + moves.cumsum(axis=1)))


def _both(ways, apart):
    """The ways in both directions, each keeping right."""
    ways = [*ways, *((way[::-1], n + 10) for way, n in ways)]
    moved = (shapely.LineString(w).offset_curve(-apart / 2, join_style="mitre") for w, _ in ways)
    return [(list(line.coords), n) for line, (_, n) in zip(moved, ways, strict=True)]


def roundabout(radius):
    def at(sixteenth, r):
        angle = sixteenth * np.pi / 8
        return round(r * np.cos(angle), 6), round(r * np.sin(angle), 6)

    ways = [
        ([at(a, 900), *(at(k, radius) for k in range(a, a + turn + 1)), at(a + turn, 900)], n)
        for a, turn, n in [(0, 8, 30), (4, 8, 20), (8, 12, 25), (12, 4, 15)]
    ]
    return Scene(ways, [at(k, radius) for k in (0, 4, 8, 12)], scatter=3, step=10)


def random_town(seed):
    """Three to seven ways through a bent grid of 1 km blocks, with fixes of any kind."""
    rng, streets = np.random.default_rng(seed), nx.grid_2d_graph(5, 5)
    rim = [node for node in streets if {0, 4} & set(node)]
    streets.remove_edges_from(list(streets.subgraph(rim).edges))
    rim = [node for node in rim if streets.degree(node)]
    place = {node: tuple(1000 * (node + rng.uniform(-0.22, 0.22, 2))) for node in streets}
    ways = []
    for _ in range(rng.integers(3, 8)):
        nx.set_edge_attributes(streets, {edge: rng.uniform(1, 2) for edge in streets.edges}, "cost")
        a, b = rng.choice(len(rim), 2, replace=False)
        way = nx.shortest_path(streets, rim[a], rim[b], "cost")
        ways.append(([place[node] for node in way], int(rng.integers(10, 60))))
    turns = nx.Graph()
    for way, _ in ways:
        turns.add_edges_from(
            ((b, "from", a), (b, "to", c)) for a, b, c in zip(way, way[1:], way[2:], strict=False)
        )
    junctions = [min(arms)[0] for arms in nx.connected_components(turns) if len(arms) > 2]
    scatter, step = rng.choice([3, 6, 12, 20]), rng.choice([10, 25, 60, 120, 220])
    drift, noise = [(0.7, 0.3), (0, 0.1), (0, 0.6)][rng.integers(3)]
    return Scene(
        ways,
        junctions,
        scatter,
        max(step, 2 * noise * scatter),
        0,
        rng.choice([0, 0, 0.5]),
        drift,
        noise,
    )


O, W, E, N, S = (0, 0), (-1000, 0), (1000, 0), (0, 1000), (0, -1000)  # noqa: E741
FORK = [([W, O, (900, 500)], 40), ([W, O, (900, -400)], 25)]
TOWN = [
    ([W, O, E, (2000, 0)], 40),
    ([S, O, E, (1000, 1000)], 25),
    ([W, O, N], 15),
    ([(1000, -1000), E, (2000, 0)], 20),
]
SCENES = {
    "fork": Scene(FORK, [O]),
    "merge": Scene([(way[::-1], n) for way, n in FORK], [O]),
    "shallow fork": Scene([([W, O, (1500, 130)], 30), ([W, O, (1500, -130)], 30)], [O]),
    "side road": Scene([([W, O, E], 300), ([W, O, N], 8)], [O]),
    "crossing": Scene([([(-600, 0), (1400, 0)], 40), ([(0, -600), (0, 1400)], 30)], []),
    "shallow crossing": Scene(
        [([(-1400, 0), (600, 0)], 40), ([(-600, -250), (1500, 625)], 30)], []
    ),
    "crossroads": Scene([([W, O, E], 40), ([S, O, N], 30), ([W, O, N], 15), ([S, O, E], 12)], [O]),
    "roundabout": roundabout(100),
    "two-way street": Scene([([W, O, N], 40), ([N, O, W], 25)], []),
    "separation scheme": Scene(
        _both([([(0, 0), (6e4, 0), (11e4, 3e4)], 60)], 6000), [], scatter=700, step=500
    ),
    "town": Scene(TOWN, [O, E]),
    "partial tracks": Scene(TOWN, [O, E], partial=0.3),
    "sparse fixes": Scene(TOWN, [O, E], step=250),
    "wanderers": Scene(TOWN, [O, E], wanderers=0.5),
    "noisy fixes": Scene(TOWN, [O, E], scatter=10, step=4),
}
