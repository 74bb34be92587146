import numpy as np
import pytest
import shapely
from geopandas import GeoSeries

from geotraj import GeotrajError
from geotraj.lanes.corridors import corridors

X = np.linspace(0, 50_000, 60)
BEND = 4000 * np.sin(X / 9000)
MIDDLE = GeoSeries([shapely.LineString(np.column_stack([X, BEND]))])


def fan(n, seed):
    """Tracks that spread tenfold along the way, and further to the left than to the right."""
    side = np.random.default_rng(seed).gamma(4, size=(n, 1)) - 3.7
    y = BEND + side * np.linspace(20, 200, len(X))
    return GeoSeries(shapely.linestrings(np.stack(np.broadcast_arrays(X, y), axis=-1)))


def held(polygon, tracks):
    return tracks.intersection(polygon).length.sum() / tracks.length.sum()


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_holds_its_share_of_other_tracks_at_both_ends(share):
    polygon = corridors(MIDDLE, fan(300, 0), np.zeros(300, int), share)[0]
    for west in 0, 40_000:
        others = fan(500, 1).clip_by_rect(west, -1e4, west + 10_000, 1e4)
        assert held(polygon, others) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_is_the_same_across_180(crs):
    plane, tracks = "+proj=aeqd +lat_0=50 +lon_0=179.7", fan(100, 0)
    flat = corridors(MIDDLE, tracks, np.zeros(100, int), 0.9)[0]
    moved = (lines.set_crs(plane).to_crs(crs) for lines in (MIDDLE, tracks))
    found = corridors(*moved, np.zeros(100, int), 0.9)
    assert found.is_valid.all()
    assert found.geom_type[0] == "MultiPolygon"
    assert found.to_crs(plane).buffer(0)[0].symmetric_difference(flat).area < 0.02 * flat.area


def test_identical_tracks_and_a_line_with_none():
    found = corridors(MIDDLE.repeat(2), MIDDLE.repeat(5), np.ones(5, int), 0.9)
    assert found.is_empty.tolist() == [True, False]
    assert held(found.iloc[1], MIDDLE) > 0.85


@pytest.mark.parametrize("share", [0, 90, "most"])
def test_a_bad_share_is_refused(share):
    with pytest.raises(GeotrajError, match="share"):
        corridors(MIDDLE, MIDDLE, np.zeros(1, int), share)
