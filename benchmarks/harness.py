"""What every benchmark shares: timing, peak memory and the row that it reports."""

import ctypes
import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any = None


class Row(NamedTuple):
    """One line of the table. `goal` is the stated target, `answers` how the results compare."""

    job: str
    peer: str
    ours: str
    theirs: str
    ratio: str
    goal: str = ""
    answers: str = ""


def versus(job, peer, ours, theirs, goal="", answers=""):
    """The row for two measurements of the same job."""
    ratio = f"{theirs.seconds / ours.seconds:.1f}x"
    if min(ours.megabytes, theirs.megabytes) >= 1:
        ratio += f"; {ours.megabytes / theirs.megabytes:.2f} of its memory"
    return Row(job, peer, shown(ours), shown(theirs), ratio, goal, answers)


def shown(measured):
    return f"{measured.seconds:.3g} s, {measured.megabytes:,.0f} MB"


def measure(call, repeats=5, patience=10.0):
    """The best time of a call, and the memory that it adds at its peak (Linux only).

    Repeats stop after `patience` seconds, so warm up whatever compiles before measuring it.
    """
    times, started = [], time.perf_counter()
    while len(times) < repeats and time.perf_counter() - started < patience:
        answer = None
        gc.collect()
        if not times:
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            before = _peak_megabytes("self")
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            megabytes = _peak_megabytes("self") - before
    return Measured(min(times), megabytes, answer)


def measure_command(arguments, repeats=3, patience=30.0, env=None):
    """The best wall time of a whole process, the summed peaks of its tree, and its output."""
    runs, started = [], time.perf_counter()
    while len(runs) < repeats and time.perf_counter() - started < patience:
        runs.append(_run_once([str(argument) for argument in arguments], env))
    return min(runs, key=lambda run: run.seconds)


def geotraj_command(*arguments):
    return [sys.executable, "-m", "geotraj", *arguments]


def public_data():
    if "GEOTRAJ_DATA" not in os.environ:
        raise SystemExit("This benchmark needs GEOTRAJ_DATA, the folder of public data.")
    return Path(os.environ["GEOTRAJ_DATA"])


def _run_once(arguments, env):
    peaks = {}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(arguments, stdout=output, stderr=subprocess.STDOUT, env=env)
        family, polls = [process], 0
        while process.poll() is None:
            if (polls := polls + 1) % 40 == 0:
                family = [process, *process.children(recursive=True)]
            for member in family:
                peaks[member.pid] = max(peaks.get(member.pid, 0), _peak_megabytes(member.pid))
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise RuntimeError(f"{arguments} failed:\n{printed}")
    return Measured(seconds, sum(peaks.values()), printed)


def _peak_megabytes(process_id):
    try:
        status = Path(f"/proc/{process_id}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    except (OSError, IndexError):  # It has just ended.
        return 0
