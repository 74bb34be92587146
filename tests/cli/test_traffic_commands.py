"""The commands for places, lanes and traffic, against the library on a scene of ferries."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely

import geotraj as gt


@pytest.fixture(scope="module")
def fixes():
    return gt.datasets.ferries(days=1).drop(columns="truth")


@pytest.fixture(scope="module")
def tracks(fixes):
    return gt.build_tracks(fixes)


@pytest.fixture(scope="module")
def found(tracks):
    return gt.mine_routes(tracks)


@pytest.fixture(scope="module")
def west(fixes):
    """The western half of the scene."""
    left, bottom, right, top = fixes.total_bounds
    return gpd.GeoSeries([shapely.box(left, bottom, (left + right) / 2, top)], crs=fixes.crs)


def layers(path):
    return set(gpd.list_layers(path).name)


def assert_same(written, expected):
    """The same numbers, row by row."""
    assert len(expected)
    numbers = pd.DataFrame(expected).select_dtypes("number").reset_index(drop=True)
    pd.testing.assert_frame_equal(written[numbers.columns].astype(float), numbers.astype(float))


def test_routes_switches_layers_on_and_off_and_leaves_none_stale(geotraj, found):
    assert "lanes" in geotraj("routes fixes.csv -o out.gpkg --corridors on --share 0.5")
    assert_same(gpd.read_file("out.gpkg", layer="lanes"), found.lanes)
    corridors = gpd.read_file("out.gpkg", layer="corridors")
    assert shapely.area(corridors.geometry.array) == pytest.approx(
        shapely.area(found.corridors(0.5).geometry.array)
    )
    assert "lanes" not in geotraj("routes fixes.csv -o out.gpkg --lanes off")
    assert layers("out.gpkg") == {"routes", "tracks", "regions", "flows"}


def test_routes_are_saved_when_their_lanes_are_refused(geotraj, monkeypatch, caplog):
    def refuse(found):
        raise gt.GeotrajError("It needs more memory.")

    monkeypatch.setattr(gt.RouteResult, "network", property(refuse))
    geotraj("routes tracks.parquet -o out.gpkg --plot out.png")
    assert layers("out.gpkg") == {"routes", "tracks", "regions", "flows"}
    assert "The lanes are left out. It needs more memory." in caplog.text


def test_lanes_and_their_traffic(geotraj, tracks):
    geotraj("lanes fixes.csv -o out.gpkg --min-tracks 6 --plot out.png")
    network = gt.find_lanes(tracks, min_tracks=6)
    assert layers("out.gpkg") == {"lanes", "nodes", "passes"}
    assert_same(gpd.read_file("out.gpkg", layer="lanes"), network.lanes)
    geotraj("traffic out.gpkg -o traffic.csv --freq 6h --by kind")
    assert_same(pd.read_csv("traffic.csv"), network.traffic("6h", "kind"))
    assert "passes" not in geotraj("lanes tracks.parquet -o out.shp")


@pytest.mark.parametrize("saved", ["out.gpkg", "out_tracks.shp", "out_tracks.csv"])
def test_traffic_counts_a_saved_result(geotraj, found, saved):
    found.to_file("out" + Path(saved).suffix)
    geotraj(f"traffic {saved} -o traffic.parquet --freq h --tz Asia/Kolkata --plot traffic.png")
    written, expected = pd.read_parquet("traffic.parquet"), found.traffic("h", tz="Asia/Kolkata")
    assert_same(written.drop(columns="period"), expected.drop(columns="period"))
    assert written.period.tolist() == expected.period.dt.tz_localize(None).tolist()
    assert Path("traffic.png").read_bytes().startswith(b"\x89PNG")


def test_crossings_and_their_traffic(geotraj, fixes, west):
    gpd.GeoDataFrame({"name": ["West"]}, geometry=west).to_file("study.gpkg", layer="site")
    west.boundary.to_crs(3857).to_file("study.gpkg", layer="border")
    account = geotraj("crossings fixes.csv -o out.gpkg --gates study.gpkg:site")
    assert_same(gpd.read_file("out.gpkg"), expected := gt.crossings(fixes, west))
    assert f"West: {len(expected)}, by {expected.mover.nunique()} movers" in account
    geotraj("traffic out.gpkg -o traffic.csv --by kind --plot traffic.png")
    counts = pd.read_csv("traffic.csv").groupby(["gate", "kind"]).n_tracks.sum()["West"]
    assert counts.to_dict() == expected.kind.value_counts().to_dict()


def test_each_other_command_gives_the_librarys_result(geotraj, fixes, found):
    def written(line):
        geotraj(f"{line} -o out.parquet")
        return gt.read("out.parquet")

    found.to_file("found.gpkg")
    assert_same(written("places fixes.csv --stop-radius auto"), gt.find_places(fixes))
    assert_same(written("label fixes.csv --max-speed 9"), gt.label_fixes(fixes, max_speed=9))
    assert_same(
        written("deviations fixes.csv --routes found.gpkg --tolerance 50"),
        gt.find_deviations(fixes, found, tolerance=50),
    )
    assert_same(
        written("profile fixes.csv --lines found.gpkg:lanes --step 2000 --plot out.png"),
        gt.profile(fixes, found.lanes, step=2000),
    )


def test_the_study_area_period_and_places_reach_the_library(geotraj, fixes, tracks, west):
    start, end = fixes.time.quantile([0.2, 0.7]).dt.floor("s")
    places = gt.find_places(fixes)[:2]
    west.to_crs(3857).to_file("west.gpkg")
    places.to_file("piers.gpkg")
    cases = {
        "--clip west.gpkg": {"clip": west.to_crs(3857)},
        f"--clip {','.join(map(str, west.total_bounds))}": {"clip": tuple(west.total_bounds)},
        f"--start '{start}' --end '{end}'": {"start": start, "end": end},
        "--places off": {"places": None},
        "--places piers.gpkg": {"places": places},
    }
    for flags, options in cases.items():
        geotraj(f"tracks fixes.csv -o out.parquet {flags}")
        assert_same(gt.read("out.parquet"), expected := gt.build_tracks(fixes, **options))
        assert expected.n_fixes.tolist() != tracks.n_fixes.tolist(), flags


def test_labelled_fixes_give_the_same_tracks_again(geotraj):
    fixes = gt.datasets.ferries(1).drop(columns="truth")
    gt.write(fixes, "ferries.parquet")
    geotraj("label ferries.parquet -o labelled.gpkg")
    geotraj("tracks labelled.gpkg:labelled -o out.parquet")
    assert gt.read("out.parquet").n_fixes.tolist() == gt.build_tracks(fixes).n_fixes.tolist()


def test_an_empty_answer_says_why(geotraj, found, west, caplog):
    gt.write(found.routes.set_geometry(found.routes.translate(40, 0)), "far.gpkg")
    geotraj("deviations fixes.csv -o out.parquet --routes far.gpkg")
    geotraj("profile fixes.csv -o out.parquet --lines far.gpkg")
    assert "No track is on any" in caplog.text
    assert "no track runs along" in caplog.text
    gt.write(gt.crossings(found.tracks, west.boundary), "untimed.gpkg")
    assert "no times" in geotraj("traffic untimed.gpkg -o out.csv", status=2)


def test_lines_are_the_lanes_of_a_result_with_no_routes(geotraj):
    geotraj("routes fixes.csv -o found.gpkg --min-tracks 500")
    geotraj("lanes fixes.csv -o found.gpkg")
    geotraj("profile fixes.csv -o out.parquet --lines found.gpkg")
    assert gt.read("out.parquet")["lane"].nunique() > 5
    assert "FILE:LAYER" in geotraj("crossings fixes.csv -o x.gpkg --gates found.gpkg", status=2)


def test_a_picture_advises_flags(geotraj, tracks):
    tracks[:3].to_parquet("few.parquet")
    geotraj("routes few.parquet -o out.gpkg --plot out.svg")
    assert "min_tracks" not in Path("out.svg").read_text("utf-8")
    assert "min-tracks" in Path("out.svg").read_text("utf-8")


def test_a_report_names_its_source_and_flags(geotraj):
    geotraj("routes fixes.csv -o out.gpkg --report out.html")
    page = Path("out.html").read_text("utf-8")
    assert "fixes.csv" in page
    assert "--min-tracks" in page
    assert "min_tracks" not in page


@pytest.mark.parametrize(("output", "own"), [("w.gpkg", "w.gpkg"), ("x.shp", "x_lanes.shp")])
def test_the_users_own_layer_is_spared_before_the_work(geotraj, west, output, own):
    west.to_file(own, layer="lanes")
    before = Path(own).read_bytes()
    Path("unread.parquet").write_text("no Parquet")
    assert "not an earlier result" in geotraj(f"routes unread.parquet -o {output}", status=2)
    geotraj(f"routes tracks.parquet -o {output} --lanes off")
    assert gpd.read_file(own, layer=None if own != output else "lanes").geom_equals(west).all()
    assert own == output or Path(own).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("routes tracks.parquet --start 2024-01-01", "--start"),
        ("tracks fixes.csv --start soon", "--start"),
        ("tracks fixes.csv --end 01/04/2021 --dayfirst yes", "year first"),
        ("tracks fixes.csv --places nowhere.gpkg", "nowhere.gpkg"),
        ("lanes tracks.parquet --corridors on --share 2", "--share"),
        ("traffic fixes.csv", "nothing here to count"),
        ("crossings fixes.csv", "--gates"),
    ],
)
def test_bad_input_is_named(geotraj, line, named):
    assert named in geotraj(f"{line} -o out.gpkg", status=2)
    assert not Path("out.gpkg").exists()
