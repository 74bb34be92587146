"""Run the named benchmarks, or all, and rewrite their rows of the table in docs/benchmarks.md."""

import sys
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
NAMES = (
    "quality",
    "whole_job",
    "interfaces",
    "startup",
    "dbscan_speed",
    "dtw_speed",
    "pam_speed",
    "tracks_speed",
    "io_speed",
    "subclu_speed",
    "outliers",
    "view_speed",
    "qgis_speed",
    "dask_scale",
)


def rewrite(name, rows):
    """Put a benchmark's rows in place of its old ones. The table is the end of the page."""
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    first = max(number for number, line in enumerate(lines) if line.startswith("|---")) + 1
    table = [line for line in lines[first:] if line.split()[1] != name] + rows
    table.sort(key=lambda line: NAMES.index(line.split()[1]))
    PAGE.write_text("\n".join(lines[:first] + table) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}; there are {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        rows = []
        for row in import_module(f"benchmarks.{name}").run():
            rows.append(f"| {' | '.join([name, *row])} |")
            print(rows[-1], flush=True)
        rewrite(name, rows)
