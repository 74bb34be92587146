"""How right the default is, beside clusterings of the DTW matrix, and how well matching warns."""

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN
from sklearn.metrics import roc_auc_score

import geotraj as gt
from benchmarks.harness import Row, public_data
from benchmarks.scenes import LABELLED, LARGE_SCENES, SCENES, labelled, score
from geotraj.cluster.pam import best_partition

SEEDS = range(100, 105)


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
    for scenes, seeds in (SCENES, SEEDS), (LARGE_SCENES, SEEDS[:1]):
        for name, (lanes, n_trips, options) in scenes.items():
            found = [_mined(gt.datasets.scene(lanes, n_trips, seed=s, **options)) for s in seeds]
            right = sum(len(result.routes) == len(lanes) for result in found)
            least = min(score(result.tracks["truth"], result.tracks["route"]) for result in found)
            answers = f"route count ({len(lanes)}) right in {right} of {len(seeds)} seeds"
            yield Row(f"from fixes: {name}", "", f"least ARI {least:.3f}", "", "", "0.95", answers)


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
    halves = [[_matched_half(tracks, seed) for tracks in sets] for seed in SEEDS]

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
