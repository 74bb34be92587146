"""What the styles draw, read off a map of 100 pixels and metres a side."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from geotraj.core.defaults import PALETTE

EAST, WEST = "LINESTRING (0 50, 100 50)", "LINESTRING (100 50, 0 50)"
WHITE, RED = "#ffffff", "#d62728"


@pytest.fixture
def drawn(desktop, tmp_path):
    """Gives the colours down the map, of rows that are dressed as an output."""

    def draw(output, lines, period=None, **columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.gpkg"
        gpd.GeoDataFrame(columns, geometry=shapely.from_wkt(lines), crs=32632).to_file(path)
        desktop.dress(layer := desktop.add_layer(path), output)
        return desktop.column_of_pixels([layer], extent=[0, 0, 100, 100], period=period)

    return draw


def test_both_directions_of_a_route_show_each_on_its_right(drawn):
    colours = drawn("routes", [EAST, WEST], route=[0, 1], n_tracks=[100, 25])
    assert colours[:50].count(PALETTE[1]) == colours.count(PALETTE[1]) > 5
    assert colours[50:].count(PALETTE[0]) == colours.count(PALETTE[0]) > colours.count(PALETTE[1])


@pytest.mark.parametrize("order", [1, -1])
def test_the_busier_route_lies_on_top(drawn, order):
    colours = drawn("routes", [EAST, EAST], route=[0, 1][::order], n_tracks=[100, 25][::order])
    assert PALETTE[0] in colours
    assert PALETTE[1] not in colours


def test_a_lane_is_as_wide_as_its_traffic_and_on_its_own_side(drawn):
    colours = drawn("lanes", [EAST, WEST], n_tracks=[4, 100], length=[0, 0])
    westward, eastward = (50 - side.count(WHITE) for side in (colours[:50], colours[50:]))
    assert westward > 2 * eastward > 0
    assert colours[50] == WHITE


def test_an_anomaly_stands_out_over_the_tracks_on_routes(drawn):
    colours = drawn("matched", [EAST, EAST], route=[-1, 0], anomaly=[3.0, 0.5])
    assert colours[49] == colours[50] == RED


@pytest.mark.parametrize("zone", ["UTC", None])
def test_the_temporal_controller_shows_a_track_while_it_lasts(drawn, zone):
    start, end = pd.to_datetime(["2024-05-01 10:00", "2024-05-01 11:00"]).tz_localize(zone)
    for hour, is_shown in ("09", False), ("10", True), ("11", False), ("15", False):
        period = [f"2024-05-01T{hour}:{minute}:00Z" for minute in (20, 40)]
        colours = drawn("trips", [EAST], period, t_start=[start], t_end=[end])
        assert (set(colours) != {WHITE}) == is_shown, hour
