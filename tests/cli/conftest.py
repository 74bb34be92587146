import shlex

import pytest

import geotraj as gt
from geotraj import cli


@pytest.fixture(scope="module")
def fixes():
    return gt.datasets.harbour(120)


@pytest.fixture(scope="module")
def tracks(fixes):
    return gt.build_tracks(fixes)


@pytest.fixture
def geotraj(fixes, tracks, tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds fixes.csv and tracks.parquet."""
    monkeypatch.chdir(tmp_path)
    table = fixes.drop(columns="geometry").assign(lon=fixes.geometry.x, lat=fixes.geometry.y)
    table.to_csv("fixes.csv", index=False)
    tracks.to_parquet("tracks.parquet")

    def run(line, status=0):
        ended, printed = cli.run(shlex.split(line)), capsys.readouterr()
        assert ended == status, printed.err
        return printed.err if status else printed.out

    return run
