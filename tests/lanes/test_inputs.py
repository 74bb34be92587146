"""Options, odd inputs, and what must not change the answer."""

import dask_geopandas
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas import GeoDataFrame, GeoSeries
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.lanes_scenes import SCENES, Scene
from geotraj import GeotrajError, find_lanes
from geotraj.ground.packed import pack_lines
from geotraj.lanes.globe import Globe
from geotraj.lanes.paths import Paths
from geotraj.lanes.survey import LOOK
from geotraj.lanes.tracer import Tracer

COLUMNS = ["lane", "from_node", "to_node", "n_tracks", "n_movers", "length", "width", "geometry"]


@pytest.fixture(scope="module")
def town():
    tracks = SCENES["town"].tracks().translate(500_000, 6_000_000).set_crs(32632)
    starts = pd.date_range("2024-10-26", periods=len(tracks), freq="30min", tz="UTC")
    columns = {"mover": np.arange(100) % 9, "kind": ["bus", "van"] * 50, "t_start": starts}
    return GeoDataFrame({**columns, "t_end": starts + pd.Timedelta("10min")}, geometry=tracks)


@pytest.fixture(scope="module")
def found(town):
    return find_lanes(town)


def assert_sound(found):
    lanes, nodes, passes = found.lanes, found.nodes, found.passes
    assert lanes.is_valid.all()
    for end, name in (0, "from_node"), (-1, "to_node"):
        tips = shapely.get_point(lanes.geometry.to_numpy(), end)
        assert shapely.equals_exact(tips, nodes.geometry.to_numpy()[lanes[name]], 0).all()
    assert (lanes.n_tracks >= found.parameters["min_tracks"]).all()
    assert passes[passes.counted].groupby("lane").size().tolist() == lanes.n_tracks.tolist()
    assert passes.start.between(0, passes.end).all()
    assert 0 <= found.share <= 1
    corridors = found.corridors()
    assert corridors.is_valid.all()
    assert corridors.geom_type.isin(["Polygon", "MultiPolygon"]).all()


def test_columns(found):
    assert list(found.lanes) == COLUMNS
    assert found.lanes.n_movers.tolist() == [9] * 7
    assert found.lanes["length"].tolist() == pytest.approx(found.lanes.length.tolist())
    assert found.summary().startswith("7 lanes with")
    assert_sound(found)


@pytest.mark.parametrize("crs", [4326, 3857, 3035, "+proj=utm +zone=32 +units=us-ft"])
def test_any_crs(town, found, crs):
    other = find_lanes(town.to_crs(crs))
    assert other.lanes.crs == town.to_crs(crs).crs
    assert other.lanes[COLUMNS[:5]].equals(found.lanes[COLUMNS[:5]])
    assert other.lanes.to_crs(town.crs).hausdorff_distance(found.lanes).max() < 0.1
    assert other.lanes.width.tolist() == pytest.approx(found.lanes.width.tolist(), rel=1e-3)


@pytest.mark.parametrize("place", ["+lat_0=54 +lon_0=179.99", "+lat_0=90"])
def test_across_180_and_over_a_pole(town, found, place):
    moved = town.translate(-500_000, -6_000_000).set_crs(f"+proj=aeqd {place}", allow_override=True)
    other = find_lanes(town.set_geometry(moved.to_crs(4326)))
    assert other.lanes.n_tracks.tolist() == found.lanes.n_tracks.tolist()
    assert other.lanes["length"].sum() == pytest.approx(found.lanes["length"].sum(), rel=0.01)
    assert_sound(other)


@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_plain_coordinates_in_any_unit(scale):
    tracks = SCENES["fork"].tracks().scale(scale, scale, origin=(0, 0))
    assert find_lanes(tracks).lanes.n_tracks.tolist() == [65, 40, 25]


@pytest.mark.parametrize("columns", [["geometry"], ["mover", "t_start", "geometry"]])
def test_any_row_order(town, columns):
    first, second = (
        find_lanes(town[columns]),
        find_lanes(town[columns].sample(frac=1, random_state=0)),
    )
    assert_geodataframe_equal(first.lanes, second.lanes)
    passes = second.passes.sort_values("track_id", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(first.passes.drop(columns="track"), passes.drop(columns="track"))


def test_on_dask(town, found):
    spread = find_lanes(dask_geopandas.from_geopandas(town, npartitions=3))
    assert_geodataframe_equal(spread.lanes, found.lanes)
    pd.testing.assert_frame_equal(spread.passes, found.passes, check_dtype=False)
    assert_geodataframe_equal(spread.corridors(), found.corridors())
    with pytest.raises(GeotrajError, match="no column"):
        find_lanes(dask_geopandas.from_geopandas(town, npartitions=3), by="colour")


def test_copies_are_counted_but_are_no_evidence(town, found):
    assert find_lanes(pd.concat([town] * 2)).lanes.n_tracks.equals(2 * found.lanes.n_tracks)
    assert find_lanes(pd.concat([town[:1]] * 9)).lanes.empty


def test_by(town):
    kinds = town.kind.where(town.index % 2 == 0)
    found = find_lanes(town.assign(Width=kinds), by="Width")
    assert found.lanes.groupby("Width_in", dropna=False).n_tracks.max().tolist() == [33, 32]
    own = found.lanes.Width_in[found.passes.lane].isna().to_numpy()
    assert (own == kinds[found.passes.track].isna().to_numpy()).all()
    assert_sound(found)


def test_a_given_width_sees_two_lanes_as_one():
    tracks = Scene([([(0, y), (5000, y)], 30) for y in (0, 60)], []).tracks()
    assert find_lanes(tracks).lanes.n_tracks.tolist() == [30, 30]
    assert find_lanes(tracks, width=100).lanes.n_tracks.tolist() == [60]


def test_min_tracks():
    tracks = Scene([([(0, 0), (5000, 0)], 3)], []).tracks()
    assert "min_tracks=5" in find_lanes(tracks).summary()
    assert find_lanes(tracks, min_tracks=3).lanes.n_tracks.tolist() == [3]


def test_traffic_counts_each_passage_on_the_day_that_it_was_made(found):
    table = found.traffic("D", by="kind", tz="Europe/Berlin")
    assert table.groupby("lane").n_tracks.sum().tolist() == found.lanes.n_tracks.tolist()
    passes = found.passes[found.passes.counted]
    days = found.tracks.t_start.iloc[passes.track].dt.tz_convert("Europe/Berlin").dt.day
    assert table.groupby("period").n_tracks.sum().tolist() == days.value_counts(sort=False).tolist()


@pytest.mark.parametrize(("name", "n_files"), [("a.gpkg", 1), ("a.shp", 2), ("a.csv", 3)])
def test_to_file(found, tmp_path, name, n_files):
    files = found.to_file(tmp_path / name)
    assert len(files) == n_files
    assert len(geopandas.read_file(files[0], layer=0)) == 7


LINE = "LINESTRING (0 0, 1000 0)"


@pytest.mark.parametrize(
    "texts",
    [[], [LINE], [None] * 9, ["LINESTRING EMPTY", "LINESTRING (1 1, 1 1)"] * 9],
    ids=["none", "one", "missing", "no length"],
)
@pytest.mark.parametrize("crs", [None, 32632])
def test_nothing_to_find(texts, crs):
    found = find_lanes(GeoSeries.from_wkt(texts, crs=crs))
    assert list(found.lanes) == COLUMNS
    assert found.lanes.empty
    assert found.lanes.crs == found.nodes.crs == found.corridors().crs == crs
    assert found.summary().startswith("No lanes")
    assert found.share == 0


def test_identical_lines_among_missing_ones():
    found = find_lanes(GeoSeries.from_wkt([None, "LINESTRING (1 1, 1 1)", LINE] * 9))
    assert found.lanes.n_tracks.tolist() == [9]
    assert found.lanes["length"][0] > 970
    assert found.passes.track.tolist() == list(range(2, 27, 3))


@pytest.mark.parametrize(
    "options", [{"min_tracks": 1}, {"width": 0}, {"width": "wide"}, {"by": "colour"}], ids=str
)
def test_bad_options(town, options):
    with pytest.raises(GeotrajError, match=f"{next(iter(options))}|colour"):
        find_lanes(town, **options)


def test_progress_can_cancel(town):
    def cancel(fraction, step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_lanes(town, progress=cancel)


SHAPES = st.tuples(st.integers(1, 4), st.integers(2, 7), st.just(2))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    arrays(np.int64, SHAPES, elements=st.integers(-4, 4), fill=st.nothing()),
    st.sampled_from([0, 1e-3, 0.05]),
    st.sampled_from([None, 4326]),
)
def test_any_tangle_gives_a_sound_network(ways, noise, crs):
    xy = ways.repeat(7, axis=0).astype(float)
    xy += np.random.default_rng(0).normal(0, noise, xy.shape)
    assert_sound(find_lanes(GeoSeries(shapely.linestrings(xy * 20), crs=crs)))


def test_crossings_of_sections_equal_shapelys():
    tracks = SCENES["wanderers"].tracks()
    lines = pack_lines(tracks)
    globe, rows = Globe.of(lines.ground, tracks.total_bounds.reshape(2, 2)), np.arange(len(lines))
    paths = Paths.of(globe.place(lines.points), lines.offsets, rows, rows, rows < 0)
    centres = np.c_[np.linspace(-900, 1900, 15), np.zeros(15)]
    line = np.c_[globe.place(centres), np.full(15, 60)]
    crossings = Tracer(paths, 5, fixed=False).crossings(line)[0]
    pairs = np.stack([lines.xy[:-1], lines.xy[1:]], axis=1)
    moves = pairs[:, 1] - pairs[:, 0]
    forwards = (moves[:, 0] > 0.3 * np.hypot(*moves.T)) & (lines.steps[1:] > 0)
    for section, (x, _) in enumerate(centres):
        gate = shapely.LineString([(x, -60 * LOOK), (x, 60 * LOOK)])
        met = np.flatnonzero(forwards & shapely.intersects(shapely.linestrings(pairs), gate))
        assert sorted(crossings.position[crossings.section == section].astype(int)) == list(met)
