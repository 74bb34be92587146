"""Files to routes on Dask, with more data than the workers' memory limits add up to.

`python -m benchmarks.dask_scale MILLIONS` runs it at another size. Linux only.
"""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import dask
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import geotraj as gt
from benchmarks.harness import Row, _peak_megabytes
from geotraj.core.progress import reporting
from geotraj.tools import on_dask
from geotraj.tools.catalogue import TOOLS

WORKERS, WORKER_MEGABYTES = 2, 1400
CHUNK_TRIPS, FIRST_MMSI = 10_000, 200_000_000


def generate(folder, millions):
    """A Parquet file a day, with no trip id, so that places are sought; their megabytes."""
    writers, n_bytes = {}, 0
    for chunk in range(millions):
        fixes = gt.datasets.harbour(CHUNK_TRIPS, seed=chunk)
        table = pd.DataFrame(fixes.drop(columns=["geometry", "trip_id"])).assign(
            mmsi=FIRST_MMSI + fixes["trip_id"] + chunk * CHUNK_TRIPS,
            lon=fixes.geometry.x,
            lat=fixes.geometry.y,
        )
        n_bytes += table.memory_usage(deep=True).sum()
        for day, table_of_day in table.groupby(table["time"].dt.floor("D")):
            batch = pa.Table.from_pandas(table_of_day.sort_values("time"), preserve_index=False)
            if day not in writers:
                writers[day] = pq.ParquetWriter(folder / f"{day:%Y-%m-%d}.parquet", batch.schema)
            writers[day].write_table(batch)
    for writer in writers.values():
        writer.close()
    return n_bytes / 1e6


def job(folder, address):
    """Run in a process of its own, so that its peak memory is the client's alone."""
    seconds, now = Counter(), ["Starting", time.perf_counter()]

    def clock(fraction, step):
        seconds[now[0]] += time.perf_counter() - now[1]
        now[:] = step if fraction < 1 else "On the client", time.perf_counter()

    with reporting(clock), on_dask.connected(address):
        files = sorted(folder.glob("*.parquet"))
        found = on_dask.run(TOOLS["routes"], files, {}, {}, ["lanes"]).found
        found.to_file(folder / "out/r.parquet")
    clock(1, "")
    peak = _peak_megabytes("self")
    from benchmarks.scenes import score  # Only now, since scikit-learn would add to every peak.

    figures = {
        "seconds": seconds,
        "client": peak,
        "tracks": len(found.tracks),
        "routes": len(found.routes),
        "lanes": len(found.lanes),
        "ari": score(found.tracks["truth"], found.tracks["route"]),
        "saved": pq.ParquetDataset(folder / "out/r_tracks.parquet").read(["route"]).num_rows,
    }
    print(json.dumps(figures))


def watched(folder):
    """The job's figures, the peak of each worker process, and that of their scratch files."""
    peaks, disk, done = {}, [0], threading.Event()

    def watch(cluster):
        while not done.wait(0.5):
            for nanny in list(cluster.workers.values()):
                if peak := _peak_megabytes(nanny.pid):
                    peaks[nanny.pid] = peak
            used = subprocess.run(["du", "-sb", folder / "scratch"], capture_output=True).stdout
            disk.append(int(used.split()[0]) / 1e6)

    (folder / "scratch").mkdir()
    with dask.config.set(temporary_directory=folder / "scratch"), ExitStack() as stack:
        cluster = on_dask.local_cluster(stack, WORKERS, WORKER_MEGABYTES * 10**6)
        watcher = threading.Thread(target=watch, args=[cluster])
        watcher.start()
        try:
            command = [sys.executable, "-m", "benchmarks.dask_scale", folder]
            printed = subprocess.check_output([*command, cluster.scheduler_address])
        finally:
            done.set()
            watcher.join()
    return json.loads(printed), list(peaks.values()), max(disk)


def run(millions=50):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "out").mkdir()
        megabytes = generate(folder, millions)
        yield from rows(millions, megabytes, *watched(folder))


def rows(millions, megabytes, figures, peaks, disk):
    seconds = figures["seconds"]
    yield Row(
        f"Dask: {millions} million fixes ({megabytes:,.0f} MB as a table), files to routes",
        f"{WORKERS} workers of {WORKER_MEGABYTES:,} MB each",
        f"{sum(seconds.values()):.0f} s; client {figures['client']:,.0f} MB, workers "
        f"{' and '.join(f'{peak:,.0f}' for peak in peaks)} MB, scratch files {disk:,.0f} MB",
        "",
        "",
        "more data than the workers' summed limit",
        f"{figures['routes']} routes, ARI {figures['ari']:.3f}; {figures['lanes']} lanes; "
        f"{figures['saved']:,} of "
        f"{figures['tracks']:,} tracks saved",
    )
    for step, spent in seconds.items():
        if spent >= 0.5:
            yield Row(f"Dask step: {step}", "", f"{spent:.1f} s", "", "")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(Path(sys.argv[1]), sys.argv[2])
    else:
        for row in run(*map(int, sys.argv[1:])):
            print(" | ".join(filter(None, row)))
