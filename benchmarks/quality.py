"""How right the default is, beside clusterings of the DTW matrix, and how well matching warns."""

import time

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score

import geotraj as gt
from benchmarks.fleets import FLEETS
from benchmarks.harness import Row, public_data
from benchmarks.scenes import (
    LABELLED,
    LARGE_SCENES,
    SCENES,
    labelled,
    operators_trips,
    score,
    street_grid,
)
from geotraj.cluster.pam import best_partition

SEEDS = range(100, 105)
REAL = (
    "ais_brest.parquet", "ais_hampton_roads.csv", "ais_new_york.csv", "ais_suez.csv",
    "bus_liverpool.csv", "deer.parquet", "flights_paris.parquet", "flights_us.csv.gz",
    "oystercatchers.csv.gz", "shuttles_chicago.shp", "storks.parquet", "storms_pacific.csv",
)  # fmt: skip


def run():
    for ending, kind in ("", "clean"), ("_cluttered", "cluttered"):
        scores = np.array([_scores(labelled(public_data(), name + ending)) for name in LABELLED])
        for peer, theirs in ("HDBSCAN", scores[:, 1]), ("PAM, k by silhouette", scores[:, 2]):
            yield Row(
                f"ARI on the labelled sets, {kind} ({', '.join(LABELLED)})",
                f"{peer}, on DTW",
                _listed(scores[:, 0]),
                _listed(theirs),
                f"{scores[:, 0].mean() - theirs.mean():+.2f}",
                "mean 0.90, none under 0.82",
            )
    yield from _anomalies()
    yield from _fleets()
    yield from _steadiness()
    yield _overlapping()
    for scenes, seeds in (SCENES, SEEDS), (LARGE_SCENES, SEEDS[:1]):
        for name, (lanes, n_trips, options) in scenes.items():
            found = [_mined(gt.datasets.scene(lanes, n_trips, seed=s, **options)) for s in seeds]
            right = sum(len(result.routes) == len(lanes) for result in found)
            least = min(score(result.tracks["truth"], result.tracks["route"]) for result in found)
            answers = f"route count ({len(lanes)}) right in {right} of {len(seeds)} seeds"
            yield Row(f"from fixes: {name}", "", f"least ARI {least:.3f}", "", "", "0.95", answers)


def _fleets():
    for name in FLEETS:
        found = gt.mine_routes(operators_trips(public_data(), name))
        tracks = found.tracks
        medians = gt.features(tracks)["length"].groupby(tracks["route"]).median().loc[0:]
        true = (found.routes["length"] / medians).between(0.75, 1.25).mean()
        answers = f"{true:.0%} of the lines are within a quarter of their median trip's length"
        ari = f"{score(tracks['truth'], tracks['route']):.3f}"
        yield Row(f"ARI on the operator's own trips: {name}", "", ari, "", "", "", answers)


def _steadiness():
    for name in REAL:
        rows = gt.read(public_data() / "real" / name)
        tracks = rows if name.endswith(".shp") else gt.build_tracks(rows)
        whole = gt.mine_routes(tracks).tracks["route"]
        parts = (tracks.sample(frac=0.95, random_state=seed) for seed in range(20))
        ari = np.mean([score(whole[p.index], gt.mine_routes(p).tracks["route"]) for p in parts])
        yield Row(
            f"mean ARI with 5% of the tracks left out: {name}", "", f"{ari:.2f}", "", "", "0.92"
        )


def _overlapping():
    seconds = []
    for n_routes in 100, 100, 1000:
        tracks, start = street_grid(n_routes), time.perf_counter()
        route = gt.mine_routes(tracks).tracks["route"]
        seconds.append(time.perf_counter() - start)
    _, few, many = seconds
    job, answers = "1,000 routes on a street grid", f"ARI {score(tracks['truth'], route):.3f}"
    took = f"{many:.2f} s", f"{few:.2f} s", f"{many / few:.1f} times as long"
    return Row(job, "100 routes", *took, "at most 15 times, at ARI 0.97", answers)


def _mined(fixes):
    return gt.mine_routes(gt.build_tracks(fixes))


def _scores(tracks):
    distances = gt.distance_matrix(tracks, resample=32)
    labels = (
        gt.mine_routes(tracks).tracks["route"],
        HDBSCAN(metric="precomputed", copy=True).fit_predict(distances),
        best_partition(distances, range(2, 31), 1).labels,
    )
    return [score(tracks["truth"], found) for found in labels]


def _anomalies():
    """Means over random halves: mine one, and match the other."""
    sets = [labelled(public_data(), f"{name}_cluttered") for name in LABELLED]
    halves = [[_matched_half(tracks, seed) for tracks in sets] for seed in range(100, 120)]

    def auc(new):
        return roc_auc_score(new["truth"] < 0, new["anomaly"])

    pooled = np.mean([auc(pd.concat(half)) for half in halves])
    each = np.mean([[auc(new) for new in half] for half in halves], axis=0)
    known = np.mean([[auc(new[new["known"]]) for new in half] for half in halves], axis=0)
    job = "AUC of the anomaly score, mining half and matching the rest"
    yield Row(f"{job}: the four sets pooled", "", f"{pooled:.3f}", "", "", "0.98")
    yield Row("the same, set by set", "", _listed(each, 3), "", "", "0.98")
    yield Row("the same, without tracks whose route was not mined", "", _listed(known, 3), "", "")


def _matched_half(tracks, seed):
    first = np.random.default_rng(seed).permutation(len(tracks)) < len(tracks) / 2
    found, new = gt.mine_routes(tracks[first]), tracks[~first]
    mined = found.tracks["truth"][found.tracks["route"] >= 0].value_counts()
    known = (new["truth"] < 0) | new["truth"].isin(mined.index[mined >= 5])
    return gt.match_routes(new, found.routes).assign(truth=new["truth"], known=known)


def _listed(values, digits=2):
    return f"{values.mean():.{digits}f} ({', '.join(f'{value:.{digits}f}' for value in values)})"
