"""The how-to pages, run as they are written, on scenes whose answers are known."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame

import geotraj as gt
from tests.traffic.scenes import driven, fleet, on_globe

PAGES = Path(__file__).parents[2] / "docs" / "howto"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page on fixes and shapes in metres, saved under the names that the page reads."""
    monkeypatch.chdir(tmp_path)
    script = runpy.run_path(str(PAGES / "pictures.py"))

    def run(page, fixes, **shapes):
        gt.write(on_globe(fixes, (3, 56)), script["FIXES"][page][0])
        for name, shape in shapes.items():
            layer = GeoDataFrame({"name": [name]}, geometry=[shape])
            gt.write(on_globe(layer, (3, 56)), f"{name}.geojson")
        names = script["run"](page)
        assert Path(f"{page}.png").stat().st_size > 10_000
        assert (PAGES / f"{page}.png").stat().st_size < 200_000
        return names

    yield run
    plt.close("all")


def test_windfarm(follow):
    ways = [[(-40e3, y), (40e3, y)] for y in range(-300, 301, 75)]
    ways += [[(40e3, y), (-40e3, y)] for y in range(9000, 9500, 75)]
    site, gates = shapely.box(-2e3, -2e3, 2e3, 2e3), shapely.LineString([(9e3, -2e4), (9e3, 2e4)])
    page = follow("windfarm", fleet(ways, speed=5, interval=120), site=site, gates=gates)
    assert page["visits"]["duration"].to_numpy() == pytest.approx([800] * 9, abs=5)
    assert page["crossed"]["direction"].value_counts().to_dict() == {-1: 9, 1: 7}
    assert page["in_the_way"]["n_tracks"].tolist() == [9]


def test_buses(follow):
    line = [(0, 0), (6000, 0), (6000, 4000)]
    detour = [(0, 0), (2000, 0), (2000, -300), (3000, -300), (3000, 0), *line[1:]]
    out = [driven(line, waits=[(4100, 40)], mover=i, seed=i, start=240 * i) for i in range(12)]
    fixes = pd.concat([*out, fleet(6 * [line[::-1]], first=20), driven(detour, mover=99)])
    page = follow("buses", fixes.reset_index(drop=True))
    assert page["speeds"].nsmallest(1, "speed")[["hour", "along"]].to_numpy().tolist() == [
        [8, 4100]
    ]
    assert page["trips"].groupby("route")["n_tracks"].sum()[page["line"]["opposite"]] == 6
    assert page["deviations"][["mover", "kind"]].to_numpy().tolist() == [[99, "detour"]]


def test_airport(follow):
    def flights(way, first):
        ways = [np.add(way, (0, 40 * i)) for i in range(8)]
        return fleet(ways, first, speed=120)

    west, north = [(-90e3, 0), (0, 0)], [(-20e3, 90e3), (-20e3, 0), (0, 0)]
    fixes = pd.concat([flights(west, 0), flights(north, 10), flights([(0, 0), (90e3, 0)], 20)])
    fixes["altitude"] = 0.17 * fixes.distance(shapely.Point(0, 0))
    area = shapely.Point(0, 0).buffer(60e3)
    page = follow("airport", fixes.reset_index(drop=True), terminal_area=area)
    assert page["found"].routes["n_tracks"].tolist() == [8, 8]
    assert page["descents"].groupby("route")["altitude"].first().between(9900, 10_200).all()
    assert page["descents"].groupby("route")["altitude"].last().lt(400).all()


def test_migration(follow):
    ways = [[(x, 6e5), (x, 0), (x - 3e5, -5e5)] for x in range(0, 8000, 1000)]
    fixes = fleet(ways, interval=1800, noise=300, waits=[(6e5, 5 * 86_400)])
    page = follow("migration", fixes, gate=shapely.LineString([(-1e5, 3e5), (1e5, 3e5)]))
    assert page["stops"]["duration"].to_numpy() == pytest.approx([5 * 86_400] * 8, abs=7200)
    assert page["places"]["n_movers"].tolist() == [8]
    assert page["passages"]["direction"].tolist() == [-1] * 8
    assert page["flyway"].lanes["n_movers"].max() == 8
