"""The picture of subspace clusters: for each, where its rows lie on every column."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from geotraj.core import checks
from geotraj.core.kernels import Array
from geotraj.view import style
from geotraj.view.canvas import LITERAL

if TYPE_CHECKING:
    from geotraj.attributes.subspace_result import SubspaceResult

BINS = 30
MOST_COLUMNS = 12


def plot_subspaces(found: "SubspaceResult", n: int, new_figure: Callable[..., Figure]) -> Figure:
    """A grid of histograms, a line for each cluster: coloured in the columns that define it."""
    clusters, names = found.leading[: checks.whole("n", n)], found.table.names
    used = [name for cluster in clusters for name in cluster.columns]
    shown = sorted(map(names.index, list(dict.fromkeys([*used, *names]))[:MOST_COLUMNS]))
    lines = max(1, len(clusters))
    size = max(6, 1.2 + 1.5 * len(shown)), 1.2 + 0.95 * lines
    figure = new_figure(figsize=size, layout="constrained")
    grid = figure.subplots(lines, len(shown), sharex="col", squeeze=False)
    for axes, column in zip(grid.T, shown, strict=True):
        values = found.table.values[:, column]
        edges = _edges(values)
        for ax in axes:
            _histogram(ax, values, edges, color=style.RULE, fill=True)
            ax.set(yticks=[], ylim=(0, 1.05))
            ax.spines[["left", "right", "top"]].set_visible(False)
        for number, cluster in enumerate(clusters):
            defines = names[column] in cluster.columns
            colour = style.colour(number) if defines else style.MUTED
            _histogram(axes[number], values[cluster.rows], edges, color=colour, fill=defines)
        axes[0].set_title(style.short(str(names[column])), fontsize=10, **LITERAL)
        axes[-1].xaxis.set_major_locator(MaxNLocator(3))
        axes[-1].tick_params(labelsize=8)
        if edges[-1] - edges[0] >= 1e4:
            axes[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    for number, cluster in enumerate(clusters):
        label = f"cluster {number}\n{len(cluster.rows):,} rows"
        grid[number, 0].set_ylabel(label, rotation=0, ha="right", va="center")
    title = f"{len(clusters)} of {len(found.leading):,} clusters, in colour on their own columns"
    figure.suptitle(f"{title if clusters else 'No cluster matters'}; all rows in grey", fontsize=11)
    return figure


def _edges(values: Array) -> Array:
    """Bins over all but the extreme values, which are drawn in the end bins."""
    values = values[~np.isnan(values)]
    return np.histogram_bin_edges(values, BINS, tuple(np.percentile(values, [0.5, 99.5])))


def _histogram(ax: Any, values: Array, edges: Array, **look: Any) -> None:
    counts, _ = np.histogram(values.clip(edges[0], edges[-1]), edges)
    ax.stairs(counts / max(1, counts.max()), edges, **look)
