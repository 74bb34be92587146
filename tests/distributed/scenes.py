"""What the tests on Dask share: a fleet whose trips span files, and a cluster of processes."""

import logging
from contextlib import contextmanager

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from geopandas.testing import assert_geodataframe_equal

import geotraj as gt


@contextmanager
def cluster_of_two():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def fleet(n_trips=240):
    """Fixes in time order, of ships that make four trips each and often sail through midnight."""
    fixes = gt.datasets.harbour(n_trips)
    trip = fixes.pop("trip_id")
    since_start = fixes["time"] - fixes["time"].groupby(trip).transform("min")
    start = pd.Timestamp("2024-06-11 21:00") + pd.to_timedelta(trip % 4, "D")
    fixes["time"] = start + since_start + pd.to_timedelta(trip // 4, "min")
    fixes["mmsi"] = 1000 + 7 * (trip // 4)
    fixes["sog"] = np.random.default_rng(0).normal(10, 1, len(fixes)).round(1)
    return fixes.sort_values("time", kind="stable", ignore_index=True)


def plain_table(fixes):
    table = pd.DataFrame(fixes.drop(columns="geometry"))
    return table.assign(lon=fixes.geometry.x, lat=fixes.geometry.y)


def assert_same_layer(ours, theirs):
    """To the last bit, though Dask may keep text in another of pandas' string types."""
    assert_geodataframe_equal(ours, theirs, check_dtype=False, check_index_type=False)
    pd.testing.assert_frame_equal(
        ours.to_wkb(), theirs.to_wkb(), check_dtype=False, check_exact=True, check_index_type=False
    )


def assert_same_result(ours, theirs):
    for name, layer in theirs.layers.items():
        assert_same_layer(ours.layers[name], layer)
    assert ours.parameters == theirs.parameters
    assert ours.summary() == theirs.summary()
