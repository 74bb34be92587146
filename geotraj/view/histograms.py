"""The picture of subspace clusters: for each, where its rows lie on every column."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from geotraj.core.kernels import Array
from geotraj.view import style
from geotraj.view.canvas import LITERAL

BINS = 30
MOST_COLUMNS = 12


def draw_histograms(
    figure: Figure, table: pd.DataFrame, clusters: list[tuple[tuple, Array]], heading: str
) -> None:
    """A line of histograms for each cluster's (columns, rows), coloured in its own columns."""
    names, used = list(table), [name for columns, _ in clusters for name in columns]
    shown = sorted(map(names.index, list(dict.fromkeys([*used, *names]))[:MOST_COLUMNS]))
    lines = max(1, len(clusters))
    figure.set_size_inches(max(6, 1.2 + 1.5 * len(shown)), 1.2 + 0.95 * lines)
    figure.set_layout_engine("constrained")
    grid = figure.subplots(lines, len(shown), sharex="col", squeeze=False)
    for axes, column in zip(grid.T, shown, strict=True):
        values = table.iloc[:, column].to_numpy()
        edges = _edges(values)
        for ax in axes:
            _histogram(ax, values, edges, color=style.RULE, fill=True)
            ax.set(yticks=[], ylim=(0, 1.05))
            ax.spines[["left", "right", "top"]].set_visible(False)
        for number, (columns, rows) in enumerate(clusters):
            defines = names[column] in columns
            colour = style.colours(number).item() if defines else style.MUTED
            _histogram(axes[number], values[rows], edges, color=colour, fill=defines)
        axes[0].set_title(style.short(str(names[column])), fontsize=10, **LITERAL)
        axes[-1].xaxis.set_major_locator(MaxNLocator(3))
        axes[-1].tick_params(labelsize=8)
        if edges[-1] - edges[0] >= 1e4:
            axes[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    for number, (_, rows) in enumerate(clusters):
        label = f"cluster {number}\n{len(rows):,} rows"
        grid[number, 0].set_ylabel(label, rotation=0, ha="right", va="center")
    figure.suptitle(heading, fontsize=11)


def _edges(values: Array) -> Array:
    """Bins over all but the extreme values, which are drawn in the end bins."""
    values = values[~np.isnan(values)]
    return np.histogram_bin_edges(values, BINS, tuple(np.percentile(values, [0.5, 99.5])))


def _histogram(ax: Any, values: Array, edges: Array, **look: Any) -> None:
    counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
    ax.stairs(counts / max(1, counts.max()), edges, **look)
