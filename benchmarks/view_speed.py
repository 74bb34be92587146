"""The picture and the report of 100,000 tracks, beside geopandas' own plot of them."""

import io

import geopandas as gpd
import shapely

import geotraj as gt
from benchmarks.harness import measure, versus
from geotraj.datasets import HARBOUR, scene
from geotraj.view.layers import MOST_TRACKS
from geotraj.view.pictures import offscreen

N_TRACKS, N_FIXES = 100_000, 40


def mined(n_tracks):
    fixes = shapely.get_coordinates(scene(HARBOUR, n_tracks, n_fixes=N_FIXES).geometry)
    lines = shapely.linestrings(fixes.reshape(n_tracks, N_FIXES, 2))
    return gt.mine_routes(gpd.GeoSeries(lines, crs=4326))


def saved(ax, kind):
    """The size of the picture in that format, in MB."""
    picture = io.BytesIO()
    ax.figure.savefig(picture, format=kind, dpi=150)
    return picture.tell() / 1e6


def run():
    small, found = mined(100), mined(N_TRACKS)
    saved(small.plot(ax=offscreen()), "png")
    small.to_html()
    n_lanes = len(found.lanes)  # Finding them is timed in the benchmark of lanes.
    jobs = {
        "plot() as PNG": (False, "png", lambda: saved(found.plot(ax=offscreen()), "png")),
        "to_html()": (True, "svg", lambda: len(found.to_html().encode()) / 1e6),
    }
    for job, (interactive, kind, call) in jobs.items():
        ours = measure(call, patience=3)
        theirs = measure(
            lambda kind=kind: saved(found.tracks.plot("route", lw=0.5, ax=offscreen()), kind), 1
        )
        yield versus(
            f"{job}, {N_TRACKS:,} tracks",
            f"GeoDataFrame.plot by route, as {kind.upper()}",
            ours,
            theirs,
            answers=f"ours draws the routes, {n_lanes} lanes found beforehand and a sample of "
            f"{MOST_TRACKS[interactive]:,} tracks, the peer all the tracks; "
            f"{ours.answer:.1f} MB against {theirs.answer:.1f} MB",
        )
