"""Each format out and in again, and several files as one data set."""

import datetime
import gzip
import json
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geotraj as gt
from geotraj.ground.antimeridian import cut, rejoin
from geotraj.io.fixes import Contents
from geotraj.io.reading import load
from geotraj.io.wkb import from_wkb, to_wkb
from geotraj.io.writing import write_layers

FORMATS = ["gpkg", "shp", "geojson", "parquet", "fgb", "csv"]
LINES = shapely.linestrings(np.random.default_rng(0).uniform(-40, 40, (3, 4, 2)))
POINTS = shapely.get_point(LINES, 0)


def layer(shapes=LINES, crs=4326, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def again(frame, path, **options):
    gt.write(frame, path)
    return gt.read(path, **options)


def cells(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize("shapes", [LINES, POINTS, [None, *POINTS[1:]], [None, *LINES[1:]]])
def test_values_and_coordinates_come_back(tmp_path, ending, shapes):
    start = pd.to_datetime(["1949-06-11 06:00:00.25", None, "2024-10-27 00:50"], format="ISO8601")
    frame = layer(
        shapes,
        mover=["007", "7", None],
        t_start=start,
        t_end=start.tz_localize("UTC"),
        n=pd.array([2**53 + 1, None, -3], "Int64"),
        length=[1234.5, np.nan, 0.125],
        core=[True, False, True],
        name=["=1+1", "<b>Læsø 船</b>", '\'@a,"b"\nc'],
        fid=[5, 5, 1],
        geom=["a", "b", "c"],
    )
    back = again(frame, tmp_path / f"a.{ending}")
    assert back.crs == frame.crs
    for name in frame.columns:
        assert cells(back[name]) == cells(frame[name]), name
        assert back[name].dtype.kind == frame[name].dtype.kind, name


@pytest.mark.parametrize("ending", ["gpkg", "shp", "parquet", "fgb", "csv"])
@pytest.mark.parametrize("crs", [None, "EPSG:2263", "+proj=laea +lat_0=-34 +lon_0=18"])
@pytest.mark.parametrize("shapes", [LINES, POINTS])
def test_the_crs_comes_back(tmp_path, ending, crs, shapes):
    frame = layer(shapes, crs, lon=[1.0, 2, 3], lat=[4.0, 5, 6])
    back = again(frame, tmp_path / f"a.{ending}")
    assert back.geometry.tolist() == list(shapes)
    assert (
        back.crs is None if crs is None else back.to_crs(crs).geom_equals_exact(frame, 1e-6).all()
    )


def test_csv_does_not_take_stale_columns_for_the_position(tmp_path):
    frame = layer(POINTS, lon=[1.0, 2, 3], lat=[4.0, 5, 6])
    back = again(frame, tmp_path / "a.csv")
    assert (back.geometry.tolist(), back.lon.tolist()) == (list(POINTS), [1, 2, 3])


@pytest.mark.parametrize("ending", FORMATS)
def test_heights_come_back(tmp_path, ending):
    points = shapely.force_3d(POINTS, 12.5)
    assert again(layer(points), tmp_path / f"a.{ending}").geometry.z.tolist() == [12.5] * 3


@pytest.mark.parametrize("ending", FORMATS)
def test_empty_layers_keep_their_columns(tmp_path, ending):
    back = again(layer(route=[1, 2, 3], fate=list("abc"))[:0], tmp_path / f"a.{ending}")
    assert (len(back), list(back.columns)) == (0, ["route", "fate", "geometry"])
    assert back.crs == (None if ending == "csv" else "EPSG:4326")  # A CSV has it in its rows.


@pytest.mark.parametrize("ending", FORMATS)
def test_odd_columns_are_kept_and_reported(tmp_path, ending, caplog):
    frame = layer(
        mixed=[1, "b", None],
        tags=[["a"], [], None],
        wait=pd.to_timedelta([90, 0, 1], "s"),
        kind=pd.Categorical(["x", "y", "x"]),
        big=np.array([2**64 - 1, 1, 2], "uint64"),
        nothing=None,
        Length=[1, 2, 3],
        length=[4, 5, 6],
        local=pd.date_range("2024-10-27", periods=3, freq="2h", tz="Europe/Berlin"),
    ).set_index(pd.Index(list("pqr"), name="label"))
    back = again(frame, tmp_path / f"a.{ending}")
    assert cells(back.mixed) == ["1", "b", None] and "as text: mixed" in caplog.text
    assert back.label.tolist() == list("pqr") and back.kind.tolist() == list("xyx")
    assert int(back.big[0]) == 2**64 - 1 and back.local.tolist() == frame.local.tolist()
    assert back.iloc[:, 7:9].to_numpy().tolist() == [[1, 4], [2, 5], [3, 6]]
    assert back.wait[0] == (pd.Timedelta("90s") if ending == "parquet" else 90)


def test_a_geopackage_keeps_narrow_types(tmp_path):
    frame = layer(
        day=[datetime.date(2024, 1, 31), None, datetime.date(1950, 1, 1)],
        flag=pd.array([True, None, False]),
        small=pd.array([1, None, 3], "Int32"),
        text=["2024-01-31", "20/09/2021", "1"],
    )
    back = again(again(frame, tmp_path / "a.gpkg"), tmp_path / "b.gpkg")
    assert back.dtypes.equals(frame.dtypes)
    assert all(cells(back[name]) == cells(frame[name]) for name in frame)


@pytest.mark.parametrize("ending", FORMATS)
def test_rows_with_no_geometry_at_all(tmp_path, ending):
    back = again(layer([None, None], n=[1, 2]), tmp_path / f"a.{ending}")
    assert back.n.tolist() == [1, 2] and back.geometry.isna().all()


@pytest.mark.parametrize("ending", FORMATS)
def test_text_that_looks_like_something_else(tmp_path, ending):
    texts = {
        "json": ["[1,2]", "{}"],
        "clock": ["10:30", "11:00"],
        "day": ["2024/01/31", "2024/2/1"],
    }
    back = again(
        layer(LINES[:2], band=pd.cut([1, 2], [0, 1, 2]), **texts), tmp_path / f"a.{ending}"
    )
    assert back[list(texts)].to_dict("list") == texts and back.band[0] == "(0, 1]"


@pytest.mark.parametrize("ending", FORMATS)
def test_lines_with_measures(tmp_path, ending):
    line = shapely.from_wkt("LINESTRING ZM (1 2 3 4, 5 6 7 8)")
    back = again(layer([line]), tmp_path / f"a.{ending}")
    assert back.get_coordinates(include_z=True).values.tolist() == [[1, 2, 3], [5, 6, 7]]


@pytest.mark.parametrize("stem", ["gpkg_out", "(1)"])
def test_file_names_that_no_layer_may_have(tmp_path, stem):
    assert len(again(layer(), tmp_path / f"{stem}.gpkg")) == 3


def test_fid_as_the_feature_id(tmp_path):
    gt.write(layer(fid=[2, 5, 9]), tmp_path / "a.gpkg", key_by_fid=True)
    assert gpd.read_file(tmp_path / "a.gpkg", fid_as_index=True).index.tolist() == [2, 5, 9]


def test_a_shapefile_says_what_it_cannot_hold(tmp_path, caplog):
    columns = {
        "individual-taxon-canonical-name": "gull",
        "individual-local-identifier": ["a", "a", "b"],
        "BaseDateTime": pd.date_range("2024-01-01", periods=3, freq="min"),
        "story": "æ" * 200,
        "serial": [9007199254740993123, 1, 2],
    }
    gt.write(layer(POINTS, **columns), tmp_path / "a.shp")
    fixes = load(tmp_path / "a.shp")
    found = fixes.with_schema().schema
    assert fixes.table[found.mover[0]].tolist() == ["a", "a", "b"] and found.time == ["BaseDateTi"]
    assert (fixes.table.story[0], fixes.table.serial[0]) == ("æ" * 127, "9007199254740993123")
    for said in "BaseDateTime as BaseDateTi", "254 bytes: story", "as text: serial":
        assert said in caplog.text


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=1", " =1+1"]
    gt.write(pd.DataFrame({"=name": texts, "n": -1}), tmp_path / "a.csv")
    seen = pd.read_csv(tmp_path / "a.csv")
    assert seen.to_dict("list") == {"'=name": [f"'{text}" for text in texts], "n": [-1] * 6}


def test_geojson_is_in_wgs84_and_cut_at_180(tmp_path):
    line = shapely.LineString([(178, 1), (179.5, 2), (-179.5, 4), (-170, 5), (160, 6)])
    area = shapely.Polygon([(179, 0), (-179, 0), (-179, 1), (179, 1)])
    frame = layer([line, area]).to_crs("+proj=merc +lon_0=180")
    back = again(frame, tmp_path / "a.geojson")
    saved = json.loads((tmp_path / "a.geojson").read_text())
    parts = saved["features"][0]["geometry"]["coordinates"]
    assert "crs" not in saved and len(parts) == 3
    assert (parts[0][-1], parts[1][0]) == (pytest.approx([180, 3]), pytest.approx([-180, 3]))
    assert back.geometry[0].equals_exact(line, 1e-9)
    assert back.geometry[1].area == pytest.approx(2)


@given(st.lists(st.lists(st.integers(-179, 359), min_size=2, max_size=6), min_size=1, max_size=4))
def test_cutting_and_rejoining_loses_nothing(longitudes):
    paths = [[(x + 0.5, y * y) for y, x in enumerate(xs)] for xs in longitudes]
    pieces = cut(np.array([shapely.LineString(path) for path in paths]))
    for part in shapely.get_parts(pieces):
        x = shapely.get_coordinates(part)[:, 0]
        assert np.abs(x).max() <= 180 and np.abs(np.diff(x)).max() <= 180
    for line, path in zip(rejoin(pieces), paths, strict=True):
        assert list(line.coords) == [((x + 180) % 360 - 180, y) for x, y in path]


@given(st.lists(st.sampled_from([*LINES, POINTS[0], None, shapely.LineString()]), max_size=5))
def test_well_known_binary_is_shapelys(shapes):
    shapes = np.array(shapes, dtype=object)
    column = to_wkb(shapes)
    assert column.to_pylist() == shapely.to_wkb(shapes).tolist()
    one_by_one = [column.combine_chunks()[i : i + 1] for i in range(len(shapes))]
    assert (
        Contents(None, from_wkb(pa.chunked_array(one_by_one, column.type))).geometries.tolist()
        == shapes.tolist()
    )


def test_lines_in_parts_that_do_not_meet_stay_so():
    apart = shapely.MultiLineString([[(170, 0), (180, 0)], [(-180, 5), (-170, 5)]])
    single = shapely.MultiLineString([[(0, 0), (1, 1)]])
    assert rejoin(np.array([apart, single])).tolist() == [apart, single.geoms[0]]


def test_geojson_needs_a_crs(tmp_path):
    with pytest.raises(gt.GeotrajError, match=r"no CRS.*\.gpkg"):
        gt.write(layer(crs=None), tmp_path / "a.geojson")
    assert not list(tmp_path.iterdir())


def test_degrees_in_the_millions(tmp_path):
    layer(shapely.points([[5e5, 6e6]])).to_file(tmp_path / "a.gpkg")
    with pytest.raises(gt.GeotrajError, match="does not fit the coordinates"):
        gt.read(tmp_path / "a.gpkg")
    assert gt.read(tmp_path / "a.gpkg", crs=32632).crs == "EPSG:32632"


def test_choosing_a_layer(tmp_path):
    path = tmp_path / "a.gpkg"
    write_layers({"ships": layer(POINTS), "ports": layer(shapely.buffer(POINTS, 1))}, path)
    assert set(gt.read(path).geom_type) == {"Point"}
    gt.write(layer(), path, layer="lanes")
    with pytest.raises(gt.GeotrajError, match=r"'ships'.*layer="):
        gt.read(path)
    with pytest.raises(gt.GeotrajError, match=r"'lanes'.*not 'lane'"):
        gt.read(path, layer="lane")
    write_layers({"routes": layer()[:1], "tracks": layer()[:2]}, path)
    assert (len(gt.read(path)), len(load(path, prefer=["routes"]))) == (2, 1)


def test_zipped_shapefiles(tmp_path):
    write_layers({"": layer(n=[1, 2, 3]), "b": layer()[:1]}, tmp_path / "a.shp")
    for name, pattern in ("one.zip", "a.*"), ("two.zip", "a*.*"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for part in tmp_path.glob(pattern):
                archive.write(part, f"export/{part.name}")
    assert gt.read(tmp_path / "one.zip").crs == "EPSG:4326"
    with pytest.raises(gt.GeotrajError, match=r"a_b\.shp.*layer="):
        gt.read(tmp_path / "two.zip")
    assert gt.read(tmp_path / "two.zip", layer="a").n.tolist() == [1, 2, 3]


@pytest.mark.parametrize("written", ["cp1252", "utf-8"])
def test_a_shapefile_that_does_not_name_its_code_page(tmp_path, written):
    layer(name=["Læsø"] * 3).to_file(tmp_path / "a.shp", encoding=written)
    (tmp_path / "a.cpg").unlink()
    assert gt.read(tmp_path / "a.shp").name[0] == "Læsø"


@pytest.mark.parametrize(
    "options", [{}, {"geometry_encoding": "geoarrow"}, {"write_covering_bbox": True}]
)
def test_geoparquet_from_geopandas(tmp_path, options):
    times = pd.date_range("2024-01-01", periods=3, name="t")
    layer(POINTS, 3857, n=[1, 2, 3]).set_index(times).to_parquet(tmp_path / "a.parquet", **options)
    back = gt.read(tmp_path / "a.parquet")
    assert (back.t.tolist(), back.geometry.tolist()) == (times.tolist(), list(POINTS))
    assert (set(back.columns), back.crs) == ({"t", "n", "geometry"}, "EPSG:3857")


def test_geopandas_reads_our_geoparquet(tmp_path):
    gt.write(frame := layer(crs=2263, n=[1, 2, 3]), tmp_path / "a.parquet")
    assert (back := gpd.read_parquet(tmp_path / "a.parquet")).equals(
        frame
    ) and back.crs == frame.crs


def test_a_folder_of_parquet(tmp_path):
    table = pd.DataFrame({"mmsi": [1, 1, 2], "lon": [1.0, 2, 3], "lat": 5.0}, index=[7, 3, 5])
    table.to_parquet(tmp_path / "ais", partition_cols=["mmsi"])
    back = gt.read(tmp_path / "ais")
    assert (back.mmsi.tolist(), back.geometry.x.tolist(), back.shape) == (
        [1, 1, 2],
        [1, 2, 3],
        (3, 4),
    )


def gpx(*tracks):
    point = '<trkpt lon="{0}" lat="50"><time>2024-01-01T10:0{0}:00+01:00</time></trkpt>'
    segments = ("".join(map(point.format, track)) for track in tracks)
    body = "".join(f"<trk><name>Walk</name><trkseg>{points}</trkseg></trk>" for points in segments)
    return f'<gpx version="1.1" creator="test"><wpt lon="0" lat="0"/>{body}</gpx>'


def test_gpx_tracks_stay_apart_in_and_between_files(tmp_path):
    for folder in "ann", "bob":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "walk.gpx").write_text(gpx([1, 2], [3, 4, 5]))
    fixes = load(tmp_path / "*" / "walk.gpx").with_schema()
    assert fixes.table.groupby(fixes.schema.mover).size().tolist() == [2, 3, 2, 3]
    assert fixes.times[0] == pd.Timestamp("2024-01-01 09:01Z")


def test_kml_lines_from_every_folder(tmp_path):
    line = (
        "<Placemark><name>{0}</name><LineString><coordinates>1,2 3,{0}</coordinates></LineString>"
    )
    pin = "<Placemark><name>Start</name><Point><coordinates>1,2</coordinates></Point></Placemark>"
    folders = [
        f"<Folder><name>F{n}</name>{line.format(n)}</Placemark>{pin}</Folder>" for n in (5, 6)
    ]
    text = (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(folders)}</Document></kml>'
    )
    (tmp_path / "a.kml").write_text(text)
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", text)
    for name in "a.kml", "a.kmz":
        lines = gt.read(tmp_path / name)
        assert (lines.bounds.maxy.tolist(), lines.folder.tolist()) == ([5, 6], ["F5", "F6"])


def test_mixed_offsets_in_compressed_geojson(tmp_path):
    times = ["2024-10-27T02:50:00+02:00", "2024-10-27T02:10:00+01:00", "2024-10-27T01:30:00Z"]
    text = layer(POINTS, time=times).to_json(drop_id=True)
    (tmp_path / "a.geojson.gz").write_bytes(gzip.compress(text.encode()))
    assert gt.read(tmp_path / "a.geojson.gz").time.tolist() == list(map(pd.Timestamp, times))


def files(folder, *contents):
    for number, content in enumerate(contents):
        (folder / f"day{number}.csv").write_text(content)
    return folder / "day*.csv"


def test_files_by_day_are_one_data_set(tmp_path):
    pattern = files(
        tmp_path,
        "id,time,lon,lat,n\n007,12/09/2021 23:58,1,5,\n007,12/09/2021 23:59,2,5,\n",
        "id,time,lon,lat,n\n",
        "ID;Time;LAT;LON;n\n7;13/09/2021 00:00;5;3;9007199254740993\n",
    )
    frame = gt.read(pattern)
    assert list(frame.columns) == ["id", "time", "lon", "lat", "n", "geometry"]
    assert (frame.id.tolist(), frame.geometry.x.tolist()) == (["007", "007", "7"], [1, 2, 3])
    assert frame.time.dt.day.tolist() == [12, 12, 13] and frame.n[2] == 2**53 + 1
    assert len(gt.read([pattern, tmp_path / "day0.csv"])) == 3


@pytest.mark.parametrize("header", ["time,lon,lat,n", "time,lon,lat,track"])
def test_a_mover_in_each_file(tmp_path, header):
    paths = ["".join(f"{t},{t / 100},{lat},0\n" for t in range(6)) for lat in (5, 6)]
    fixes = load(files(tmp_path, *(f"{header}\n{rows}" for rows in paths))).with_schema()
    assert fixes.table.groupby(fixes.schema.mover).size().tolist() == [6, 6]


def test_files_that_do_not_belong_together(tmp_path):
    with pytest.raises(gt.GeotrajError, match=r"day0\.csv has a column 'mmsi' and day1\.csv"):
        gt.read(files(tmp_path, "mmsi,lon,lat\n1,2,3\n", "ship,lon,lat\n1,2,3\n"))


def test_files_in_two_crss(tmp_path):
    gt.write(layer(POINTS), tmp_path / "a.gpkg")
    gt.write(layer(POINTS).to_crs(3857), tmp_path / "b.shp")
    both = gt.read(tmp_path / "*")
    assert both.geom_equals_exact(layer([*POINTS, *POINTS]), 1e-9).all()


@pytest.mark.parametrize("ending", [*FORMATS[:-1], "xlsx", "zip", "csv.gz", "gpx", "kml", "doc"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>"])
def test_files_that_are_not_what_they_say(tmp_path, ending, content):
    (tmp_path / f"a.{ending}").write_bytes(content)
    with pytest.raises(gt.GeotrajError, match=f"a.{ending}"):
        gt.read(tmp_path / f"a.{ending}")


@pytest.mark.parametrize("part", ["gpkg", "shp", "dbf", "geojson", "parquet", "fgb"])
def test_files_that_were_cut_short(tmp_path, part):
    path = tmp_path / f"a.{'shp' if part == 'dbf' else part}"
    gt.write(layer(np.tile(LINES, 500), n=range(1500)), path)
    whole = path.with_suffix(f".{part}").read_bytes()
    path.with_suffix(f".{part}").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(gt.GeotrajError, match="damaged"):
        gt.read(path)


def test_paths(tmp_path):
    for missing in "a.csv", "*.csv", "":
        with pytest.raises(gt.GeotrajError, match=r"[Nn]o file|folder"):
            gt.read(tmp_path / missing)
    (folder := tmp_path / "Søren's [1] (copy)!").mkdir()
    for ending in FORMATS:
        assert len(again(layer(), folder / f"v1.2 [船].{ending.upper()}")) == 3
    assert len(gt.read(folder / "*.GPKG")) == 3


def test_files_with_and_without_heights(tmp_path):
    gt.write(layer(POINTS), tmp_path / "a.gpkg")
    gt.write(layer(shapely.force_3d(POINTS, 5)), tmp_path / "b.gpkg")
    assert gt.read(tmp_path / "*").geometry.tolist() == [*POINTS, *shapely.force_3d(POINTS, 5)]


def test_files_with_and_without_a_crs(tmp_path):
    gt.write(layer(), tmp_path / "a.gpkg")
    gt.write(layer(crs=None), tmp_path / "b.gpkg")
    with pytest.raises(gt.GeotrajError, match=r"Only one of a\.gpkg and b\.gpkg"):
        gt.read(tmp_path / "*")


def test_a_feature_that_gdal_would_pass_over_is_refused(tmp_path):
    (tmp_path / "a.geojson").write_text(layer().to_json().replace('"Feature"', '"Thing"', 1))
    with pytest.raises(gt.GeotrajError, match="feature 1 lacks"):
        gt.read(tmp_path / "a.geojson")
    (tmp_path / "b.geojson").write_text(layer().assign(about="geometry").to_json())
    assert len(gt.read(tmp_path / "b.geojson")) == 3


@pytest.mark.parametrize("shapes", [LINES, POINTS])
def test_flat_shapes_and_bare_coordinates_in_well_known_binary(shapes):
    given = shapes if shapes is LINES else shapely.get_coordinates(shapes)
    assert to_wkb(given).to_pylist() == shapely.to_wkb(shapes).tolist()
