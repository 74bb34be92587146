"""The Python examples of 0.1.0's manual, and of today's, run as they are printed."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import geotraj as gt

PROJECT = Path(__file__).parents[2]
FIRST = (Path(__file__).with_name("version_1") / "examples.md").read_text("utf-8").split("\n## ")
PAGES = {f"0.1.0 {page.split()[0]}": page for page in FIRST[1:]}
for path in PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md")):
    PAGES[path.name] = path.read_text("utf-8")
EXAMPLES = {name: re.findall(r"```python\n(.*?)```", page, re.S) for name, page in PAGES.items()}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name, as NOAA lays them out."""
    monkeypatch.chdir(tmp_path)
    fixes = gt.datasets.harbour(100)
    kind = fixes["kind"].factorize()[0]
    size = (1 + kind) * np.random.default_rng(0).normal(1, 0.02, 100)[fixes["trip_id"]]
    columns = {
        "MMSI": 366_000_000 + fixes["trip_id"],
        "BaseDateTime": fixes["time"],
        "LAT": fixes.geometry.y,
        "LON": fixes.geometry.x,
        "SOG": fixes["speed"],
        "VesselType": 30 + 10 * kind,
        "Length": 40 * size,
        "Width": 8 * size,
        "Draft": 2 * size,
    }
    table = pd.DataFrame(columns)
    Path("ais").mkdir()
    for name in "ais.csv", "ais_new_york.csv", "ais/june.csv.gz":
        table.to_csv(name, index=False)
    table.to_parquet("ais/june.parquet")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
@pytest.mark.usefixtures("folder")
def test_the_examples_run_and_find_something(page):
    names = {"gt": gt, "__name__": "__main__"}
    try:
        for example in EXAMPLES[page]:
            exec(
                example.replace("Client()", "Client(processes=False, dashboard_address=None)"),
                names,
            )
    finally:
        if "client" in names:
            names["client"].shutdown()
    made = [getattr(value, "tracks", value) for value in names.values()]
    assert any(len(frame) for frame in made if isinstance(frame, pd.DataFrame))
