"""Tables as people save them give what the clean table gives, or a message naming the cause."""

import bz2
import csv
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from geopandas.testing import assert_geodataframe_equal

import geotraj as gt
from geotraj.io import tables
from geotraj.io.fixes import Fixes
from geotraj.io.reading import load

TABLE = pd.DataFrame(
    {
        "id": ["007"] * 20 + ["7"] * 20,
        "time": pd.date_range("2021-09-20 10:00", periods=40, freq="7min", unit="us"),
        "lon": np.arange(40) / 8 - 3,
        "lat": np.arange(40) / 16 + 55,
        "name": ["Læsø, Færgen"] * 20 + ["NA"] * 20,
        "crew": range(40),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
CYRILLIC = ("name,lon,lat\n" + "Волга" + ",1,2\n").encode("cp1251")


def saved(**options):
    return TABLE.to_csv(index=False, lineterminator="\n", **options)


def with_times(times):
    return TABLE.assign(time=times).to_csv(index=False, lineterminator="\n")


SECONDS = TABLE.time.astype("int64") // 10**6
SAVED = {
    "semicolons and decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "tabs": saved(sep="\t"),
    "bars": saved(sep="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "Excel's Unicode text": saved(sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Positions, by time and latitude\n\n" + CLEAN,
    "title with commas": "Positions: time, lat, lon\n" + CLEAN,
    "title padded to the width": "Fleet report,,,,,\n,,,,,\n" + CLEAN,
    "export details": "Exported;2021-10-01\nRows;40\n\n" + saved(sep=";"),
    "separator line": "sep=;\n" + saved(sep=";"),
    "comments": "# made by logger 3, v1\n" + CLEAN + "# end\n",
    "groups above the header": "who,,where,,,\n" + CLEAN,
    "units": HEADER + ",UTC,degrees_east,degrees_north,,people\n" + BODY,
    "dashes for units": HEADER + "-,-,-,-,,-\n" + BODY,
    "blank rows": HEADER
    + "\n"
    + "".join(ROWS[:30])
    + "  \n,,,,,\n"
    + "".join(ROWS[30:])
    + ",,,,,\n",
    "joined files": HEADER + "".join(ROWS[:30]) + HEADER + "".join(ROWS[30:]),
    "totals": CLEAN + "Total,,,,,780\n",
    "footer": CLEAN + "\n(40 rows affected)\n",
    "padded cells": saved(sep=";").replace(";", " ;  "),
    "space before quotes": saved(sep=";", quoting=csv.QUOTE_ALL).replace(";", "; "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after data rows only": HEADER + BODY.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "day first": saved(date_format="%d/%m/%Y %H:%M"),
    "month first": saved(date_format="%m/%d/%Y %I:%M:%S %p"),
    "dots": saved(date_format="%d.%m.%y %H:%M"),
    "month names": saved(date_format="%d-%b-%Y %H:%M"),
    "digits only": saved(date_format="%Y%m%d%H%M%S"),
    "epoch seconds": with_times(SECONDS),
    "epoch milliseconds": with_times(SECONDS * 1000),
    "spreadsheet days": with_times(SECONDS / 86_400 + 25_569),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="fixes.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return gt.read(tmp_path / name, **options)

    return read


@pytest.fixture(params=["short", "long"])
def either_length(request, monkeypatch):
    """A long file is read in blocks; here 300 bytes make one."""
    if request.param == "long":
        monkeypatch.setattr(tables, "_BLOCK_BYTES", 300)


def assert_is_table(frame):
    found = pd.DataFrame(frame.drop(columns="geometry"))
    pd.testing.assert_frame_equal(found.astype({"time": "datetime64[us]"}), TABLE)
    assert frame.crs == "EPSG:4326"
    assert frame.get_coordinates().to_numpy().tolist() == TABLE[["lon", "lat"]].values.tolist()


@pytest.mark.parametrize("how", SAVED)
def test_the_same_as_the_clean_table(read, either_length, how):
    assert_is_table(read(SAVED[how]))


@pytest.mark.parametrize(
    ("ending", "pack"),
    [
        ("csv.gz", gzip.compress),
        ("CSV.BZ2", bz2.compress),
        ("csv.xz", lzma.compress),
        ("csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("gz", gzip.compress),
    ],
)
def test_compressed(read, ending, pack):
    assert_is_table(read(pack(CLEAN.encode()), f"fixes.{ending}"))


def test_zip_with_a_readme_and_mac_litter(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("data/fixes.csv", CLEAN)
        archive.writestr("README.txt", "Read me.")
        archive.writestr("__MACOSX/data/._fixes.csv", b"\0\5")
    assert_is_table(gt.read(tmp_path / "a.zip"))


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["see next sheet"]}).to_excel(book, sheet_name="About", index=False)
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Fleet report"
    assert_is_table(gt.read(tmp_path / "a.xlsx"))


def test_a_merged_cell_of_a_sheet_stands_in_each_of_its_rows(tmp_path):
    TABLE.set_index(["id", "time"]).to_excel(tmp_path / "a.xlsx", merge_cells=True)
    assert_is_table(gt.read(tmp_path / "a.xlsx"))


def test_two_sheets_of_fixes_need_choosing(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE[:3].to_excel(book, sheet_name="May", index=False)
        TABLE.to_excel(book, sheet_name="June", index=False)
    with pytest.raises(gt.GeotrajError, match=r"'May', 'June'.*layer="):
        gt.read(tmp_path / "a.xlsx")
    assert_is_table(gt.read(tmp_path / "a.xlsx", layer="June"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("1,10.5,55.5\n1,10.6,55.6\n", "names of its columns"),
        ("id,a,b\n1,2,3\n", r"'id', 'a', 'b'.*x="),
        ("id,lon,lat\n1,10,5,55,5\n", "5 cells but the header has 3"),
        ("id,lon,lat\n1,10.5,55.5\n1,about 10,55\n", "'lon' holds 'about 10' in data row 2"),
        ('lon,lat,note\n1,2,"open\n3,4,x\n5,6,y\n', "quote near line 2"),
        ('lon,lat,note\n1,2,"open\n3,4,x\n5,6,y\n7,8,"open\n', "quote near line 2"),
        ('lon,lat,note\n1,2,a\n1,2,"open\n3,4,"b"\n', "quote near line 3"),
        ('lon,lat,note\n1,2,a,\n1,2,"open\n3,4,x\n5,6,7"\n', "quote near line 3"),
        ("lon,lat,id\n10.5,55.5,1\n10.6,55.6,1\n10.7,5", "middle of a row"),
        ("x,y\n10,50\n11,51\n", 'crs="none"'),
        ("x,y\n10,50\n181,91\n", 'crs="none"'),
        ('WKT\n"LINESTRING (1 2, 3 4)"\n', 'crs="none"'),
        ('WKT\n"LINESTRING (1 2, 3000 4)"\n"LINESTRING (1 2, 3"\n', "data row 2"),
        ("lon,lat\n500000,6100000\n", "does not fit"),
        ("lon,lat\n35.5,139.5\n35.6,139.6\n", "swapped"),
        ('x,y\n"500,123","610,456"\n', "decimals or thousands"),
        ("start_lon,start_lat,end_lon,end_lat\n1,2,3,4\n", "'start_lon'.*'end_lon'.*x="),
        ("time,lon,lat\n07/09/2021 10:00,1,2\n", "day or the month first"),
        (b"\x89PNG\0\0\0\0", "not a text table"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(gt.GeotrajError, match=f"fixes.csv.*{cause}|{cause}.*dayfirst=") as raised:
        read(content)
    assert "\n" not in str(raised.value)


def test_options_answer_the_questions(read):
    dates = "time,lon,lat,eta\n07/09/2021 10:00,1,2,08/09/2021 11:00\n"
    assert read(dates, dayfirst=True).eta[0] == pd.Timestamp("2021-09-08 11:00")
    assert read(dates, dayfirst=False).time[0] == pd.Timestamp("2021-07-09 10:00")
    assert read(CYRILLIC, encoding="cp1251").name[0] == "Волга"
    assert read("x,y\n10,50\n", crs="none").crs is None
    assert read("a,b\n10,50\n", x="b", y="a", crs=4326).geometry[0].wkt == "POINT (50 10)"


def test_danish_ais_is_day_first(read):
    frame = read(
        "# Timestamp,Type of mobile,MMSI,Latitude,Longitude\n07/09/2021 00:00:01,A,1,5,6\n"
    )
    assert frame["# Timestamp"][0] == pd.Timestamp("2021-09-07 00:00:01")


def test_a_projected_crs_goes_with_x_and_y(read):
    both = "lon,lat,x,y\n9,55,500000,6094791\n"
    assert read(both).geometry[0].x == 9
    assert read(both, crs=32632).geometry[0].x == 500_000
    with pytest.raises(gt.GeotrajError, match="does not fit"):
        read("lon,lat\n9,55\n", crs=32632)


def test_rows_with_no_position_stay(read):
    frame = read("id,lon,lat\n1,10,55\n1,,\n1,181,91\n1,n/a,#VALUE!\n1,350,55\n")
    assert frame.geometry.isna().tolist() == [False, True, True, True, False]
    assert frame.lon[2] == 181
    assert read("lon,lat\n-999,-999\n-999,-999\n1,2\n").geometry.count() == 1


@pytest.mark.parametrize(
    ("lon", "lat", "expected"),
    [
        ("94.8W", "28.0N", (-94.8, 28)),
        ("W 8° 30'", "S 12° 15.6'", (-8.5, -12.26)),
        ("10°30'36\"E", "55 45 00 N", (10.51, 55.75)),
        ("-0°30'", "+007.5", (-0.5, 7.5)),
    ],
)
def test_angles_as_navigators_write_them(read, lon, lat, expected):
    point = read(f"lon;lat\n{lon};{lat}\n").geometry[0]
    assert (point.x, point.y) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("ring", ["7"] * 99 + ["007"], ["7"] * 99 + ["007"]),
        ("ring", *2 * [["7"] * 50 + ["007"] + ["7"] * 50]),
        ("trip_id", *2 * [["1"] * 50 + ["1.10"] + ["1"] * 50]),
        ("code", *2 * [["1"] * 50 + ["99999999999999999998"] + ["1"] * 50]),
        ("code", *2 * [["1"] * 50 + ["18446744073709551615"] + ["1"] * 50]),
        ("id", ["9007199254740993123", ""], [9007199254740993123, None]),
        ("code", ["99999999999999999998", "1"], ["99999999999999999998", "1"]),
        ("icao24", ["4e1234", "400123"], ["4e1234", "400123"]),
        ("trip_id", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("mmsi", ["219000734.0", "NaN"], [219000734, None]),
        ("track", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("basin", ["NA", "EP"], ["NA", "EP"]),
        ("depth", ["1.5"] * 99 + ["NA"], [1.5] * 99 + [None]),
        ("depth", ["1.5"] * 99 + ["deep"], ["1.5"] * 99 + ["deep"]),
        ("tons", ["1.234,5", "2"], [1234.5, 2]),
        ("tons", ["1,234.5", "2"], [1234.5, 2]),
        ("tons", ["1,234", "2"], ["1,234", "2"]),
        ("tons", ["1.234"] * 50 + ["1.234,5"] * 50, [1234] * 50 + [1234.5] * 50),
        ("tons", ["1"] * 50 + ["1.5"] * 50, [1] * 50 + [1.5] * 50),
        ("tons", ["NA"] * 50 + ["2"] * 50, [None] * 50 + [2] * 50),
        ("port", ["Oslo"] + [" 7 "] * 99, ["Oslo"] + ["7"] * 99),
        ("seen", ["TRUE", "false", ""], [True, False, None]),
    ],
)
def test_cells_keep_their_values(read, either_length, name, cells, expected):
    column = read(f"lon\tlat\t{name}\n" + "".join(f"1.5\t2.5\t{cell}\n" for cell in cells))[name]
    assert [None if pd.isna(value) else value for value in column] == expected


@pytest.mark.parametrize(
    "content", ["lat,NS,lon,EW\n33.5,S,18.25,W\n", "Latitude (°S),lon_west\n33.5,18.25\n"]
)
def test_hemispheres_beside_the_numbers(read, content):
    assert read(content).geometry[0].wkt == "POINT (-18.25 -33.5)"


@pytest.mark.parametrize("header", ["lat_s,lon_s", "Lat (S negative),Lon (east/west)"])
def test_headings_that_state_no_hemisphere(read, header):
    assert read(f"{header}\n33.5,18.25\n").geometry[0].wkt == "POINT (18.25 33.5)"


def test_repeated_blank_and_reserved_names(read):
    frame = read(",lon,lat,a,a,geometry\n0,1,2,3,4,round\n")
    assert frame.iloc[0].tolist()[:-1] == [0, 1, 2, 3, 4, "round"]
    assert frame.columns.is_unique


def test_cells_of_several_lines(read, either_length):
    notes = ["one\ntwo\n\n# three"] * 50
    assert (
        read(TABLE.reindex(range(50), method="ffill").assign(note=notes).to_csv()).note.tolist()
        == notes
    )


def test_rows_that_look_like_remarks_stay(read):
    assert read("id,lon,lat,note\n#1,1,2,\nlost,,,\n# a remark, this\n").id.tolist() == [
        "#1",
        "lost",
    ]


@pytest.mark.parametrize("separator", [",", ", ", "\t", "   "])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("note", ["a", '"a, b"'])
def test_short_rows_are_filled_out(read, either_length, separator, end, note):
    rows = ["lon|lat|note", *[f"1|2|{note}", "3|4", "", '5|6|""'[: 3 + 3 * (note != "a")]] * 30, ""]
    frame = read(end.join(rows).replace("|", separator))
    assert frame.note.fillna("").tolist() == [note.strip('"'), "", ""] * 30
    assert frame.lat.tolist() == [2, 4, 6] * 30


@pytest.mark.parametrize("header", ["Lon, deg;Lat, deg", "Lon, °E\tLat, °N"])
def test_commas_in_every_heading_and_every_number(read, header):
    rows = "10,5;55,25\n".replace(";", ";" if ";" in header else "\t") * 3
    assert read(f"{header}\n{rows}").geometry[0].wkt == "POINT (10.5 55.25)"


@pytest.mark.parametrize("separator", [", ", "   "])
def test_an_inch_mark_among_padded_quotes(read, separator):
    rows = ["lon|lat|note", '1|2|5"', '3|4|"a,  b"']
    assert read("\n".join(rows).replace("|", separator)).note.tolist() == ['5"', "a,  b"]


def test_wkt_longer_than_the_head_of_the_file(read):
    line = "LINESTRING (" + ", ".join(f"{i} 6000000" for i in range(30_000)) + ")"
    frame = read(f'id,shape\n1,"SRID=32632;{line}"\n2,\n')
    assert (frame.crs, frame.length[0], frame.geometry[1]) == ("EPSG:32632", 29_999, None)


def test_the_frame_can_be_edited(read, either_length):
    frame = read(CLEAN)
    frame.loc[0, ["lon", "crew", "time"]] = [1.0, 5, pd.Timestamp(0)]
    assert frame.crew[0] == 5


def test_load_makes_no_geometry_and_takes_bare_tables(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    fixes = load(tmp_path / "a.csv")
    assert isinstance(fixes, Fixes)
    assert_geodataframe_equal(fixes.to_frame(), gt.read(tmp_path / "a.csv"))
    (tmp_path / "b.csv").write_text("Survey\n\nx,y,size\n1,2,3.5\n4,5,6\n")
    bare = load(tmp_path / "b.csv", want="rows")
    assert bare.to_dict("list") == {"x": [1, 4], "y": [2, 5], "size": [3.5, 6]}


def test_a_header_alone_is_an_empty_layer(read):
    frame = read(HEADER)
    assert (len(frame), list(frame.columns[:-1]), frame.crs) == (0, list(TABLE), "EPSG:4326")
