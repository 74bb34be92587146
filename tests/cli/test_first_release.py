"""Every command line in the help and the manual of the first release still runs."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

LINES = """
routes ais.csv -o routes.gpkg --report routes.html
routes 'ais/*.parquet' -o routes.gpkg --plot routes.png
match today.csv -o matched.gpkg --routes routes.gpkg
tracks ais.csv -o tracks.gpkg
tracks gps.csv -o trips.shp --id collar --time when --max-gap 2h --stops off
tracks ais.csv -o tracks.gpkg --aggregate SOG=mean,SOG=max,Draft=first --max-speed off
regions ais.csv -o ports.gpkg
regions tracks.gpkg -o regions.shp --eps 300 --min-samples 10
routes trips.shp -o routes.gpkg --regions ports.gpkg --by kind
routes ais.csv -o x.shp --filter-columns SOG
stops ais.csv -o stops.gpkg
stops ais.csv -o stops.geojson --stops 2min
simplify tracks.gpkg -o thin.gpkg --tolerance 25
simplify ais.csv -o thin.gpkg --tolerance 100 --method radial
features tracks.gpkg -o features.gpkg
features ais.csv -o trips.csv --aggregate Draft=max
dbscan stops.gpkg -o places.gpkg --eps 200 --min-samples 10
subclu features.gpkg -o groups.gpkg --columns speed,length,sinuosity --plot groups.png
outliers features.gpkg -o flagged.gpkg --columns speed,sinuosity
outliers trips.csv -o flagged.csv --columns length --method iqr
"""


def test_the_documented_commands_run_in_turn(geotraj):
    table = pd.read_csv("fixes.csv")
    table = table.assign(SOG=table.index % 7, Draft=5, kind=table.trip_id % 2)
    Path("ais").mkdir()
    table.to_parquet("ais/all.parquet")
    for name in "ais.csv", "today.csv":
        table.to_csv(name, index=False)
    table.rename(columns={"trip_id": "collar", "time": "when"}).to_csv("gps.csv", index=False)
    for line in LINES.strip().splitlines():
        assert "Wrote " in geotraj(line), line
    assert {"routes", "tracks", "regions", "flows"} <= set(gpd.list_layers("routes.gpkg").name)
    assert all(Path(f"x_{name}.shp").exists() for name in ("tracks", "regions", "flows"))
    assert (gpd.read_file("matched.gpkg").route >= 0).mean() > 0.5
