"""Routes from the raw fixes of real bus fleets, scored against the operators' own patterns."""

import geopandas as gpd
import numpy as np
import pandas as pd

import geotraj as gt
from benchmarks.harness import Row, public_data
from benchmarks.scenes import operators_trips, score

FLEETS = ("austin_2015", "austin_2017", "austin_sparse", "toronto")


def run():
    scores = np.array([_scores(name) for name in FLEETS])
    goals = [*["0.90"] * len(FLEETS), "0.93"]
    rows = zip([*FLEETS, "mean"], [*scores, scores.mean(axis=0)], goals, strict=True)
    for name, (raw, told), goal in rows:
        peer = "the same, given the operator's trips"
        job = f"ARI of routes from raw fixes: {name}"
        yield Row(job, peer, f"{raw:.3f}", f"{told:.3f}", f"{raw - told:+.3f}", goal)


def from_raw_fixes(table):
    """The ARI where each of the operator's trips has the route of the track with most of its fixes.

    Only the vehicle, the time and the position are seen.
    """
    points = gpd.points_from_xy(table["lon"], table["lat"], crs=4326)
    fixes = gpd.GeoDataFrame(table[["vehicle", "time"]], geometry=points)
    routes = gt.mine_routes(gt.build_tracks(fixes)).tracks["route"].to_numpy()
    table = table.assign(track=gt.label_fixes(fixes)["track_id"]).dropna(subset="truth_trip")
    counts = table[table["track"] >= 0].value_counts(["truth_trip", "track"]).reset_index()
    patterns = table.groupby("truth_trip")["truth_route"].first()
    tracks = counts.groupby("truth_trip")["track"].first().reindex(patterns.index, fill_value=-1)
    return score(pd.factorize(patterns)[0], np.append(routes, -1)[tracks])


def _scores(name):
    """The ARI from raw fixes, and the one that a perfect cut would give."""
    table = pd.read_parquet(public_data() / "fleets" / f"buses_{name}.parquet")
    trips = operators_trips(public_data(), name)
    return from_raw_fixes(table), score(trips["truth"], gt.mine_routes(trips).tracks["route"])
