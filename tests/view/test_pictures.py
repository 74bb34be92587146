import io
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.offsetbox import AnchoredOffsetbox
from matplotlib.text import Text
from pyproj import Geod

import geotraj as gt
from geotraj.core.defaults import PALETTE
from geotraj.view import layers, sheet
from geotraj.view.pictures import offscreen
from tests.view.scenes import AWKWARD, SCENES, bundles, result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
PLACED = [
    "degrees", "feet", "mercator", "across 180", "mercator across 180", "0 to 360",
    "over the pole", "near the pole",
]  # fmt: skip


def drawn(found, kind=None, **options):
    """The axes, laid out and rendered."""
    ax = found.plot(kind, ax=offscreen(), **options)
    FigureCanvasAgg(ax.figure).draw()
    return ax


def texts(ax):
    return [text.get_text() for text in ax.figure.findobj(Text)]


def collection(ax, name):
    return next(drawn for drawn in ax.collections if drawn.get_gid() == name)


def ways(ax, name="Routes"):
    """The vertices of each way in the axes' coordinates, and its width."""
    drawn = collection(ax, name)
    to_data = (drawn.to_screen - ax.transData).transform
    lines = [to_data(shapely.get_coordinates(line)) for line in drawn.lines]
    rows = np.flatnonzero((drawn.get_colors() < 1).any(axis=1))  # The others are white edges.
    return [lines[row] for row in rows], np.array(drawn.get_linewidths())[rows]


def route_line(ax, number):
    return ways(ax)[0][number]


def pixels_of(ax, colour):
    """The (x, y) of the pixels in the axes that have exactly that colour."""
    image = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3]
    xy = np.argwhere((image == np.round(np.array(to_rgb(colour)) * 255)).all(axis=2))
    xy = xy[:, ::-1]
    return xy[((xy >= ax.bbox.min) & (xy <= ax.bbox.max)).all(axis=1)]


@pytest.mark.parametrize("name", SCENES)
def test_every_route_lies_whole_within_the_map(name):
    found = result(name)
    ax = found.plot(ax=offscreen())
    assert " ".join(ax.get_title("left").split()) == " ".join(
        found.summary().split("\n\n")[0].split()
    )
    lines = ways(ax)[0] if len(found.routes) else []
    assert len(lines) == len(found.routes)
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    for line in lines:
        assert ((line > low) & (line < high)).all()


@pytest.mark.parametrize("kind", ["steps", "silhouette", "flows"])
@pytest.mark.parametrize("name", ["over the pole", "one route", "no routes", "no tracks"])
def test_the_other_pictures_have_a_title_whatever_the_result(name, kind):
    assert result(name).plot(kind, ax=offscreen()).get_title("left").endswith(".")


@pytest.mark.parametrize("name", PLACED)
def test_the_scale_bar_measures_a_route_as_the_ground_does(name):
    found = result(name)
    ax = drawn(found)
    (bar,) = (artist for artist in ax.artists if isinstance(artist, AnchoredOffsetbox))
    figure, unit = bar.txt_label.get_text().split()
    across = bar.size_bar.get_children()[0].get_window_extent().width
    on_paper = shapely.LineString(ax.transData.transform(route_line(ax, 0))).length
    on_ground = Geod(ellps="WGS84").geometry_length(found.routes.to_crs(4326).geometry[0])
    assert unit == "km"
    assert on_paper / across * float(figure) * 1000 == pytest.approx(on_ground, rel=0.015)
    assert on_paper > 0.7 * ax.bbox.width


@pytest.mark.parametrize("name", ["degrees", "feet", "mercator", "0 to 360", "classic"])
def test_a_map_is_in_the_layers_own_coordinates(name):
    found = result(name)
    ends = route_line(found.plot(ax=offscreen()), 0)[[0, -1]]
    np.testing.assert_allclose(ends, np.array(found.routes.geometry[0].coords)[[0, -1]])


def test_longitudes_past_180_are_labelled_as_west():
    labels = [label.get_text() for label in drawn(result("across 180")).get_xticklabels()]
    assert {"179.5°E", "180°", "179.5°W"} <= set(labels)


def test_a_long_segment_follows_the_great_circle():
    found = gt.mine_routes(bundles([[(-120, 35), (140, 35)]], 4326))
    lon, lat = route_line(found.plot(ax=offscreen()), 0).T
    assert np.ptp(lon) == pytest.approx(100)
    assert lat.max() == pytest.approx(Geod(ellps="WGS84").npts(-120, 35, 140, 35, 1)[0][1], abs=0.1)


def test_both_directions_show_each_on_its_right():
    found = gt.mine_routes(bundles([[(0, 0), (100, 0)], [(100, 0), (0, 0)]], jitter=0))
    ax = drawn(found)
    path = ax.transData.transform((0, 0))[1]
    for number, line in enumerate(found.routes.geometry):
        xy = pixels_of(ax, PALETTE[number])
        assert len(xy) > 2 * ax.bbox.width
        assert (np.median(xy[:, 1]) < path) == (line.coords[0][0] < line.coords[-1][0])


def test_a_route_does_not_hide_another_that_goes_its_way():
    paths = [[(0, 0), (80, 0), (100, 30)], [(0, 0), (80, 0), (100, -30)]]
    ax = drawn(gt.mine_routes(bundles(paths, jitter=0)))
    halfway = ax.transData.transform((50, 0))[0]
    for number in 0, 1:
        assert (pixels_of(ax, PALETTE[number])[:, 0] < halfway).sum() > ax.bbox.width


def test_arrows_point_the_way_of_travel():
    ax = gt.mine_routes(bundles([[(0, 100), (0, 0)]])).plot(ax=offscreen())
    for head in collection(ax, "Routes arrows").get_paths():
        assert head.vertices[:, 1].argmin() == 0


def test_busier_routes_are_wider():
    paths = [[(0, 0), (100, 0)]] * 3 + [[(0, 50), (100, 60)]]
    ax = gt.mine_routes(bundles(paths)).plot(ax=offscreen())
    assert ways(ax)[1][0] > 1.5 * ways(ax)[1][1]


def test_a_ferry_beside_a_passage_gets_a_close_up_clear_of_the_legend():
    found = result("ferry")
    ax = drawn(found)
    (close_up,) = ax.child_axes
    ferry = pixels_of(close_up, PALETTE[found.routes["length"].argmin()])
    assert np.ptp(ferry[:, 0]) > close_up.bbox.width / 2
    assert not close_up.bbox.overlaps(ax.get_legend().get_window_extent())
    assert not result("degrees").plot(ax=offscreen()).child_axes


def test_a_stray_track_is_counted_and_does_not_shrink_the_map():
    ax = result("untidy").plot(ax=offscreen())
    assert np.ptp(ax.get_xlim()) < 2
    assert "of the 91 tracks" in ax.get_xlabel()


def test_a_small_route_does_not_push_most_of_the_tracks_off_the_map():
    strays = shapely.linestrings(np.random.default_rng(0).uniform(0, 100, (20, 2, 2)))
    frame = pd.concat([bundles([[(0, 0), (5, 0)]]), gpd.GeoDataFrame(geometry=strays)])
    found = gt.mine_routes(frame)
    assert found.routes["length"].round().tolist() == [5]
    assert "beyond" not in found.plot(ax=offscreen(), lanes=False).get_xlabel()


def test_the_legend_counts_the_routes_that_it_leaves_out():
    keys = [
        text.get_text() for text in result("many").plot(ax=offscreen()).get_legend().get_texts()
    ]
    listed = [key for key in keys if "6 tracks" in key]
    assert f"and {200 - len(listed)} more" in keys


def test_a_sample_is_declared_and_keeps_a_rare_route():
    found = result("degrees")
    route = found.tracks["route"].to_numpy()
    rows = np.repeat(np.arange(len(route)), np.where(route == 1, 1, 2000))
    laid = layers.tracks(found.tracks.iloc[rows], interactive=False)
    assert len(laid.looks) == 3000
    assert (laid.facts["route"] == 1).sum() >= layers.FEWEST_PER_GROUP
    assert f"A sample of 3,000 of the {len(rows):,} tracks" in laid.note
    held = found.tracks.geometry.where(np.arange(len(route)) % 9 == 0)  # As Dask leaves them.
    assert "A sample of 10 of the 90" in layers.tracks(found.tracks.set_geometry(held), False).note


def test_an_interactive_sample_keeps_every_track_on_no_route_if_they_are_few():
    tracks = result("degrees").tracks
    many = tracks.iloc[np.repeat(np.arange(len(tracks)), np.where(tracks["route"] < 0, 50, 1000))]
    laid = layers.tracks(many, interactive=True)
    assert len(laid.looks) == 5000
    assert (laid.facts["route"] < 0).sum() == (many["route"] < 0).sum() > 100


def test_a_long_noisy_track_is_thinned():
    x = np.linspace(0, 100, 20_000)
    noisy = np.column_stack([x, np.random.default_rng(0).normal(0, 0.1, len(x))])
    laid = sheet.Sheet.of([layers.tracks(bundles([noisy]), interactive=False)])
    assert shapely.get_num_coordinates(laid.every("tracks")).max() <= sheet.MOST_PER_LINE


def test_the_steps_show_what_each_kept_and_removed():
    found = result("classic")
    *panels, last = found.plot("steps", ax=offscreen()).child_axes
    steps = found.steps.to_numpy().T
    for panel, before, after in zip(panels, steps[:-1], steps[1:], strict=True):
        red, _, blue, _ = collection(panel, "Tracks").get_colors().T
        assert [sum(blue > red), sum(red > blue)] == [after.sum(), (before & ~after).sum()]
        assert f"{after.sum()} kept" in panel.get_title("left")
    assert len(ways(last)[0]) == len(found.routes)


def test_the_silhouette_plot_holds_each_tracks_value():
    found = result("degrees")
    for number, band in enumerate(found.plot("silhouette", ax=offscreen()).patches):
        values = found.tracks["silhouette"][found.tracks["route"] == number]
        np.testing.assert_allclose(band.get_data().values, sorted(values, reverse=True))
    assert number == 1


def test_flows_show_their_counts():
    found = result("across 180")
    ax = found.plot("flows", ax=offscreen())
    assert len(ways(ax, "Flows")[0]) == len(found.flows) > 0
    assert set(found.flows["n_tracks"].astype(str)) <= set(texts(ax))


@pytest.mark.parametrize("kind", ["routes", "flows"])
def test_users_text_is_not_read_as_a_formula(kind):
    assert set(AWKWARD) <= set(texts(drawn(result("named"), kind)))


def test_regions_take_their_names_from_an_index_too():
    named = result("named").regions
    ports = named.geometry.set_axis(["Oban", "Mull", "Iona"])
    found = gt.mine_routes(gt.datasets.three_routes(), regions=ports)
    assert {"Oban", "Mull", "Iona"} <= set(texts(found.plot(ax=offscreen())))


def test_plot_makes_a_pyplot_figure_and_changes_nothing():
    found = result("degrees")
    before = {name: layer.copy() for name, layer in found.layers.items()}
    ax = found.plot()
    assert pyplot.gca() is ax
    svg = io.BytesIO()
    ax.figure.savefig(svg, format="svg")
    pyplot.close(ax.figure)
    assert b'id="Routes"' in svg.getvalue()
    assert all(layer.equals(before[name]) for name, layer in found.layers.items())


def test_a_picture_can_be_saved_with_no_usable_backend(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://not_installed")
    code = (
        "import sys, geotraj as gt; found = gt.mine_routes(gt.datasets.three_routes());"
        "assert not {'matplotlib', 'bokeh', 'folium'} & set(sys.modules);"
        "from geotraj.view.pictures import offscreen;"
        "found.plot(ax=offscreen()).figure.savefig(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "routes.png"], check=True)
    assert (tmp_path / "routes.png").read_bytes().startswith(b"\x89PNG")


def test_bad_options_are_refused():
    with pytest.raises(gt.GeotrajError, match="'routes', 'steps', 'silhouette', 'flows'"):
        result("degrees").plot("map")
    with pytest.raises(gt.GeotrajError, match="one matplotlib Axes"):
        result("degrees").plot(ax=offscreen().figure)
