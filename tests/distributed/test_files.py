"""`geotraj routes --dask`, against the same command without it."""

import os
import signal
import socket
import subprocess
import sys

import pandas as pd
import pytest

import geotraj as gt
from geotraj import cli

pytest.importorskip("dask_geopandas")

from geotraj.distributed import files
from geotraj.distributed.saving import check_folder
from geotraj.io.formats import expand
from geotraj.tools import on_dask
from tests.distributed.scenes import assert_same_layer, cluster_of_two, fleet, plain_table

LAYERS = ("routes", "tracks", "regions", "flows")


@pytest.fixture(scope="module")
def address():
    with cluster_of_two() as client:
        yield client.scheduler.address


@pytest.fixture(scope="module")
def table():
    return plain_table(fleet())


@pytest.fixture(scope="module")
def days(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    for day, rows in table.groupby(table["time"].dt.day):
        rows.to_parquet(folder / f"{day}.parquet")
    return f"{folder}/*.parquet"


def routes(capsys, *arguments):
    """The exit status, and the account without the lines that only one way of running has."""
    status, printed = cli.run(["routes", *map(str, arguments)]), capsys.readouterr()
    lines = (printed.out + printed.err).splitlines()
    return status, [line for line in lines if not line.startswith(("Dask:", "Wrote", "Compiling"))]


def assert_same_tracks(paths, **options):
    """On Dask's own scheduler."""
    expected = gt.build_tracks(gt.read(paths, **options))
    spread = files.open_files(expand(paths), **options).tracks()
    assert len(expected)
    assert_same_layer(spread.to_frame().compute(), expected)
    return expected


def test_files_split_by_day(address, days, tmp_path, capsys):
    options = "--by", "kind", "--max-gap", "1h"
    alone = routes(capsys, days, "-o", tmp_path / "a.gpkg", *options)
    assert routes(capsys, days, "-o", tmp_path / "b.gpkg", "--dask", address, *options) == alone
    assert alone[0] == 0
    for name in LAYERS:
        assert_same_layer(*(gt.read(tmp_path / f"{x}.gpkg", layer=name) for x in "ba"))
    tracks = gt.read(tmp_path / "b.gpkg", layer="tracks")
    assert (tracks["t_start"].dt.day != tracks["t_end"].dt.day).any()
    assert len(list(tmp_path.iterdir())) == 2


def test_parquet_tracks_are_a_folder_that_can_be_replaced_and_mined(
    address, days, tmp_path, capsys
):
    out, folder = tmp_path / "r.parquet", tmp_path / "r_tracks.parquet"
    assert routes(capsys, days, "-o", out)[0] == 0
    expected = gt.read(folder)
    for _ in range(2):
        assert routes(capsys, days, "-o", out, "--dask", address)[0] == 0
    assert len(list(folder.iterdir())) > 1
    assert_same_layer(gt.read(folder), expected)
    assert routes(capsys, folder, "-o", tmp_path / "again.gpkg", "--dask", address)[0] == 0
    assert gt.read(tmp_path / "again.gpkg")["route"].equals(expected["route"])
    status, said = routes(capsys, folder, "-o", out, "--dask", address)
    assert (status, "overwrite the input" in said[0]) == (2, True)


def test_a_damaged_file_is_named_and_nothing_is_written(address, table, tmp_path, capsys):
    table.head(50).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").write_bytes(b"\0\1\2")
    status, said = routes(
        capsys, tmp_path / "*.csv", "-o", tmp_path / "r.parquet", "--dask", address
    )
    assert (status, len(said)) == (2, 1)
    assert said[0].startswith("Error: Cannot read b.csv")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_warning_on_a_worker_is_told_once(address, table, tmp_path, capsys):
    table.head(300).assign(kind="färja").to_csv(tmp_path / "a.csv", encoding="cp1252")
    said = routes(capsys, tmp_path / "a.csv", "-o", tmp_path / "r.gpkg", "--dask", address)[1]
    assert sum("Windows-1252" in line for line in said) == 1


def test_csv_files_agree_on_types_names_and_day_order(table, tmp_path):
    for day, rows in table.groupby(table["time"].dt.day):  # Only from the 13th is the order plain.
        rows = rows.assign(time=rows["time"].dt.strftime("%d/%m/%Y %H:%M:%S"))
        if day == 12:
            rows = rows.assign(mmsi=rows["mmsi"].astype(str).replace("1007", "007"))
        if day == 13:
            rows = rows.rename(columns={"mmsi": "MMSI"}).drop(columns="truth")
        rows.to_csv(tmp_path / f"{day}.csv", index=False)
    table.head(0).to_csv(tmp_path / "0.csv", index=False)
    assert "007" in set(assert_same_tracks(tmp_path / "*.csv")["mover"])


def test_one_file_for_each_mover(table, tmp_path):
    for mmsi, rows in table[table["mmsi"] < 1030].groupby("mmsi"):
        rows[["time", "lon", "lat"]].to_csv(tmp_path / f"{mmsi}.csv", index=False)
    assert assert_same_tracks(tmp_path / "*.csv")["mover"].nunique() == 5


def test_one_parquet_file_or_folder_is_split(table, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 400_000)
    fleet().to_parquet(tmp_path / "one.parquet", row_group_size=2000)
    assert len(files.open_files([tmp_path / "one.parquet"]).survey.pieces) > 2
    assert_same_tracks(tmp_path / "one.parquet")
    table.to_parquet(tmp_path / "hive", partition_cols=["kind"])
    assert_same_tracks(tmp_path / "hive")


def test_lines_with_a_time_for_each_vertex_and_heights(tmp_path):
    for day in range(2):
        times = [1_700_000_000 + 86_400 * day + 60 * step for step in range(9)]
        line = ", ".join(f"{step / 100} 5 30 {time}" for step, time in enumerate(times))
        (tmp_path / f"{day}.csv").write_text(f'id,wkt\n7,"SRID=4326;LINESTRING ZM ({line})"\n')
    tracks = assert_same_tracks(tmp_path / "*.csv")
    assert tracks.duration.tolist() == [480, 480] and tracks.has_z.all()


def test_the_users_own_file_where_the_folder_of_tracks_would_go(table, tmp_path):
    table.head(5).to_parquet(theirs := tmp_path / "r_tracks.parquet")
    with pytest.raises(gt.GeotrajError, match="not an earlier result"):
        check_folder(theirs)


def test_real_ships(data, tmp_path):
    rows = pd.read_csv(data / "real/ais_hampton_roads.csv", dtype=str)
    for number in range(3):
        rows[number::3].to_csv(tmp_path / f"{number}.csv", index=False)
    assert_same_tracks(tmp_path / "*.csv")


def test_no_scheduler_at_the_address(days, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(on_dask, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:  # Bound, so that the port is nobody else's, but not listening.
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        status, said = routes(capsys, days, "-o", tmp_path / "r.gpkg", "--dask", address)
    assert (status, len(said)) == (2, 1)
    assert "No Dask scheduler answers" in said[0]


def test_no_dask_installed(days, tmp_path):
    script = "import sys; sys.modules['distributed'] = None; from geotraj.cli import main; main()"
    command = [sys.executable, "-c", script, "routes", days, "-o", tmp_path / "r.gpkg"]
    ended = subprocess.run([*command, "--dask", "local"], capture_output=True, text=True)
    assert ended.returncode == 2
    assert ended.stderr.count("\n") == 1
    assert "geotraj[dask]" in ended.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_ctrl_c_on_a_local_cluster_leaves_nothing(days, tmp_path):
    command = [sys.executable, "-m", "geotraj", "routes", days, "-o", tmp_path / "r.parquet"]
    with subprocess.Popen(
        [*command, "--dask", "local"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        assert any(line.startswith("Mover") for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]  # The pipes close only when no worker is left.
    assert (process.returncode, errors.strip()) == (130, "Stopped.")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
