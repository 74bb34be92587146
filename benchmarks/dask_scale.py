"""Files to routes on Dask, with more data than the workers' memory limits add up to.

`python -m benchmarks.dask_scale MILLIONS` runs it at another size. Linux only.
"""

import json
import logging
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import LocalCluster

import geotraj as gt
from benchmarks.harness import Row, _peak_megabytes
from benchmarks.scenes import score
from geotraj.distributed.job import routes_from_files
from geotraj.progress import reporting

WORKERS, WORKER_MEGABYTES = 2, 1200
CHUNK_TRIPS = 10_000


def generate(folder, millions):
    """One Parquet file for each day; the megabytes that they take once read."""
    writers, n_bytes = {}, 0
    for chunk in range(millions):
        fixes = gt.datasets.harbour(CHUNK_TRIPS, seed=chunk)
        table = pd.DataFrame(fixes.drop(columns="geometry")).assign(
            trip_id=fixes["trip_id"] + chunk * CHUNK_TRIPS,
            lon=fixes.geometry.x,
            lat=fixes.geometry.y,
        )
        n_bytes += table.memory_usage(deep=True).sum()
        for day, rows in table.groupby(table["time"].dt.floor("D")):
            rows = pa.Table.from_pandas(rows.sort_values("time"), preserve_index=False)
            if day not in writers:
                writers[day] = pq.ParquetWriter(folder / f"{day:%Y-%m-%d}.parquet", rows.schema)
            writers[day].write_table(rows)
    for writer in writers.values():
        writer.close()
    return n_bytes / 1e6


def job(folder, address):
    """Run in a process of its own, so that its peak memory is the client's alone."""
    seconds, now = Counter(), ["Starting", time.perf_counter()]

    def clock(fraction, step):
        seconds[now[0]] += time.perf_counter() - now[1]
        now[:] = step if fraction < 1 else "On the client", time.perf_counter()

    with reporting(clock):
        found = routes_from_files(
            folder / "*.parquet", folder / "out/r.parquet", address, {}, {}, {}
        )
    clock(1, "")
    figures = {
        "seconds": seconds,
        "client": _peak_megabytes("self"),
        "tracks": len(found.tracks),
        "routes": len(found.routes),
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

    with LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=WORKER_MEGABYTES * 10**6,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=folder / "scratch",
        silence_logs=logging.ERROR,
        env={"GEOTRAJ_THREADS": str(max(1, psutil.cpu_count() // WORKERS))},
    ) as cluster:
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
        figures, peaks, disk = watched(folder)
    seconds = figures["seconds"]
    yield Row(
        f"Dask: {millions} million fixes ({megabytes:,.0f} MB as a table), files to routes",
        f"{WORKERS} workers of {WORKER_MEGABYTES:,} MB each",
        f"{sum(seconds.values()):.0f} s; client {figures['client']:,.0f} MB, workers "
        f"{' and '.join(f'{peak:,.0f}' for peak in peaks)} MB, scratch files {disk:,.0f} MB",
        "",
        "",
        "more data than the workers' summed limit",
        f"{figures['routes']} routes, ARI {figures['ari']:.3f}; {figures['saved']:,} of "
        f"{figures['tracks']:,} tracks saved",
    )
    for step, spent in seconds.items():
        yield Row(f"Dask step: {step}", "", f"{spent:.1f} s", "", "")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        job(Path(sys.argv[1]), sys.argv[2])
    else:
        for row in run(*map(int, sys.argv[1:])):
            print(" | ".join(filter(None, row)))
