"""SUBCLU beside ELKI's and beside the same search on scikit-learn, and what it recovers."""

import re
import shutil
import subprocess
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import DBSCAN

import geotraj as gt
from benchmarks.harness import Measured, Row, measure, public_data, shown, versus

JARS = [Path("/usr/share/java", name) for name in ("elki.jar", "trove-3.jar")]
PLANTED = (0, 1), (2, 3, 4), (1, 5, 6, 7)
EPS, MIN_SAMPLES = 0.02, 40


def planted_table(n, d=8, subspaces=PLANTED, share=0.1, spread=0.01, seed=0):
    """Uniform columns with a normal cluster in each subspace; the columns and rows of each."""
    random = np.random.default_rng(seed)
    table, truth, size = random.random((n, d)), [], int(share * n)
    for columns, rows in zip(
        subspaces, random.choice(n, (len(subspaces), size), False), strict=True
    ):
        centre = random.uniform(0.15, 0.85, len(columns))
        table[np.ix_(rows, columns)] = random.normal(centre, spread, (size, len(columns)))
        truth.append((tuple(columns), rows))
    return table, truth


def reference_table(folder, name):
    """A table of Müller, Günnemann, Assent and Seidl, with its planted clusters."""
    truth = pd.read_csv(folder / "reference" / f"{name}_truth.csv").to_numpy()
    clusters = [(tuple(columns.split()), np.array(rows.split(), int)) for columns, rows in truth]
    return pd.read_csv(folder / "reference" / f"{name}.csv"), clusters


def recovery(found, truth):
    """For each planted cluster, the best F1 of a leading cluster in exactly its columns."""

    def f1(ours, theirs):
        return 2 * len(np.intersect1d(ours, theirs)) / (len(ours) + len(theirs))

    return np.array(
        [
            max((f1(c.rows, rows) for c in found.leading if c.columns == columns), default=0)
            for columns, rows in truth
        ]
    )


def on_scikit_learn(table, eps, min_samples):
    """The columns and rows of every cluster, by the same pruned search, on every core."""
    n, d = table.shape
    clusters, clustered = [], {(): np.ones(n, bool)}
    for size in range(1, d + 1):
        for columns in combinations(range(d), size):
            parts = list(combinations(columns, size - 1))
            if not all(part in clustered for part in parts):
                continue
            rows = np.flatnonzero(np.logical_and.reduce([clustered[part] for part in parts]))
            if len(rows) < min_samples:
                continue
            model = DBSCAN(eps, min_samples=min_samples, n_jobs=-1 if len(rows) > 2000 else 1)
            labels = model.fit_predict(table[np.ix_(rows, columns)])
            clusters += [(columns, rows[labels == k].tolist()) for k in range(labels.max() + 1)]
            if labels.max() >= 0:
                clustered[columns] = np.bincount(rows[labels >= 0], minlength=n) > 0
    return clusters


def on_elki(table, eps, min_samples):
    """ELKI's own time for the algorithm alone, without starting Java or reading the table."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "table.txt"), table, "%.15f")
        command = [
            *("java", "-cp", ":".join(map(str, JARS))),
            *("de.lmu.ifi.dbs.elki.application.KDDCLIApplication", "-dbc.in", path, "-time"),
            *("-algorithm", "clustering.subspace.SUBCLU", "-evaluator", "NoAutomaticEvaluation"),
            *("-subclu.epsilon", str(eps), "-subclu.minpts", str(min_samples)),
            *("-resulthandler", "DiscardResultHandler"),
        ]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return Measured(int(re.search(r"SUBCLU\.runtime: (\d+)", printed)[1]) / 1000, 0)


def search(table, eps=EPS):
    return gt.subclu(table, eps, MIN_SAMPLES, scale=None).clusters


def run():
    table, _ = planted_table(10_000)
    job = "SUBCLU, 10,000 rows by 8 columns, three planted clusters"
    gt.subclu(table[:500]).summary()
    ours = measure(partial(search, table))
    theirs = measure(partial(on_scikit_learn, table, EPS, MIN_SAMPLES), repeats=2)
    same = [(c.columns, c.rows.tolist()) for c in ours.answer] == theirs.answer
    answers = f"{len(ours.answer)} clusters, {'the same' if same else 'NOT the same'} row for row"
    yield versus(job, "the same search on scikit-learn", ours, theirs, "10x", answers)
    if shutil.which("java") and all(jar.exists() for jar in JARS):
        elki = on_elki(table, EPS, MIN_SAMPLES)
        row = versus(job, "ELKI's SUBCLU", ours, elki, "300x", "not compared")
        yield row._replace(theirs=f"{elki.seconds:.3g} s")

    shrink = 10**-0.5  # The same number of neighbours in two columns, where most of the work is.
    larger = measure(partial(search, planted_table(100_000, spread=0.01 * shrink)[0], EPS * shrink))
    ratio = f"{larger.seconds / ours.seconds:.1f}x the time"
    job = "SUBCLU, 100,000 rows, with neighbourhoods of the same size"
    yield Row(job, "itself on 10,000", shown(larger), shown(ours), ratio, "at most 15x")

    tables = {"the generated table": planted_table(10_000)}
    tables |= {
        name: reference_table(public_data(), name) for name in ("subspace_5d", "subspace_10d")
    }
    for name, (table, truth) in tables.items():
        found = measure(partial(gt.subclu, table), repeats=1)
        scores = recovery(found.answer, truth)
        answers = (
            f"{(scores > 0.8).sum()} of {len(truth)} planted clusters in exactly their columns, "
            f"mean F1 {scores.mean():.2f}; {len(found.answer.leading)} clusters lead, of "
            f"{len(found.answer.clusters):,}"
        )
        yield Row(f"SUBCLU with no options, {name}", "the truth", shown(found), "", "", "", answers)
