"""Detours planted in real bus trips: how many are caught, and how many other trips are flagged."""

import numpy as np
import pandas as pd
import shapely

import geotraj as gt
from benchmarks.fleets import FLEETS
from benchmarks.harness import Row, public_data

ASIDE, LONG, RAMP, SHARE = 300.0, 1000.0, 150.0, 0.2


def planted(fixes, seed=0):
    """The fixes with a fifth of the operator's trips moved aside for 1 km, and those stretches.

    Each leaves and rejoins over 150 m. A stretch is `seen` if a fix is moved the whole way to a
    spot that is at least 250 m from the rest of the trip: else the data holds no such detour.
    """
    rng, xy, rows = np.random.default_rng(seed), shapely.get_coordinates(fixes.geometry), []
    for trip, members in fixes.groupby("truth_trip").indices.items():
        path = xy[members]
        along = np.append(0, np.hypot(*np.diff(path, axis=0).T).cumsum())
        if rng.random() > SHARE or along[-1] < 3 * LONG:
            continue
        start = rng.uniform(0.15 * along[-1], 0.85 * along[-1] - LONG)
        a, b = (
            np.array([np.interp(s, along, axis) for axis in path.T]) for s in (start, start + LONG)
        )
        aside = rng.choice([-1, 1]) * np.array([a[1] - b[1], b[0] - a[0]]) / np.hypot(*(b - a))
        share = np.interp(along - start, [0, RAMP, LONG - RAMP, LONG], [0, 1, 1, 0])
        xy[members] = path + ASIDE * share[:, None] * aside
        seen = shapely.distance(shapely.points(xy[members]), shapely.linestrings(path)).max() >= 250
        times = fixes["time"].iloc[members[share > 0]]
        rows.append((trip, times.min(), times.max(), seen))
    moved = fixes.set_geometry(shapely.points(xy), crs=fixes.crs)
    return moved, pd.DataFrame(rows, columns=["trip", "since", "until", "seen"])


def scored(fixes, raw, seed=0):
    """The planted stretches with `caught`, and for the other trips which kinds each is flagged for.

    The routes are mined with the detours in the data. With `raw`, geotraj cuts the trips.
    """
    moved, detours = planted(fixes, seed)
    given = moved[["vehicle", "time", "geometry"]]
    options = {"id": "vehicle"}
    if not raw:
        given, options = moved[["truth_trip", "time", "geometry"]].dropna(), {"id": "truth_trip"}
    routes = gt.mine_routes(gt.build_tracks(given, **options))
    found = gt.find_deviations(given, routes, **options)
    return judged(fixes, detours, found, options["id"])


def judged(fixes, detours, found, mover):
    trips = fixes.groupby("truth_trip").agg(
        mover=(mover, "first"), begins=("time", "min"), ends=("time", "max")
    )
    pairs = trips.reset_index().merge(found[["mover", "kind", "t_start", "t_end", "length"]])
    pairs = pairs[(pairs["t_start"] < pairs["ends"]) & (pairs["t_end"] > pairs["begins"])]
    hits = pairs[pairs["kind"] == "detour"].merge(detours, left_on="truth_trip", right_on="trip")
    hits = hits[(hits["t_start"] <= hits["until"]) & (hits["t_end"] >= hits["since"])]
    detours["caught"] = detours["trip"].isin(hits["trip"][hits["length"] < 4 * LONG])
    flagged = pd.crosstab(pairs["truth_trip"], pairs["kind"]) > 0
    return detours, flagged.reindex(trips.index.difference(detours["trip"]), fill_value=False)


def fleet(name):
    fixes = gt.read(public_data() / "fleets" / f"buses_{name}.parquet")
    return fixes.to_crs(fixes.estimate_utm_crs()).sort_values(["vehicle", "time"])


def run():
    for name in FLEETS:
        fixes = fleet(name)
        for raw in True, False:
            detours, flagged = scored(fixes, raw)
            seen = detours[detours["seen"]]
            yield Row(
                f"Detours of 300 m by 1 km, {name}, {'raw fixes' if raw else 'given trips'}",
                "",
                f"{seen['caught'].mean():.0%} caught of {len(seen):,} that a fix shows",
                "",
                f"{flagged.any(axis=1).mean():.1%} of untouched trips flagged",
                "90%; 10%",
                f"{detours['caught'].mean():.0%} of all {len(detours):,} planted",
            )
    yield _suez()


def _suez():
    fixes = gt.read(public_data() / "real" / "ais_suez.csv")
    found = gt.find_deviations(fixes, gt.mine_routes(gt.build_tracks(fixes)))
    ranks = np.flatnonzero((found["mover"].astype(str) == "235") & (found["kind"] == "halt")) + 1
    rank = f"rank {ranks[0]} of {len(found)}" if len(ranks) else "not found"
    return Row("The ship aground in the Suez Canal, mover 235", "", rank, "", "", "top five")
