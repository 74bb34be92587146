"""The pictures that are charts: traffic, profiles and silhouettes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from geotraj.core.kernels import Array
from geotraj.view import curves, style
from geotraj.view.canvas import CHART, LITERAL, axes, legend, recede, title

MOST_BARS = 300


def plot_traffic(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the table that `found.traffic()` gives as bars, and give the axes.

    Bars are stacked by the table's `by` column, or else by route or lane. Filter the table to
    choose routes or lanes.
    """
    return _draw(curves.traffic_chart(table), ax)


def plot_profile(layer: pd.DataFrame, column: str = "speed", *, ax: Axes | None = None) -> Axes:
    """Draw a column of the layer that `profile` gives against distance, and give the axes.

    There is a curve for each of the eight busiest lines or, if the profile has a `by` column, for
    each of its values along the busiest line. Filter the layer to choose other lines.
    """
    return _draw(curves.profile_chart(layer, column), ax)


def _draw(chart: curves.Chart, ax: Axes | None) -> Axes:
    ax, (heading, drawn) = axes(ax, CHART), chart.draw(None)
    recede(ax)
    handles: list[Any] = []
    for label, colour, x, low, high, y in drawn:
        if y is None:
            handles.append(ax.bar(x, high - low, 0.85, low, color=colour, label=label))
        else:
            ax.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
            handles += ax.plot(x, y, color=colour, linewidth=1.6, label=label)
    title(ax, heading if drawn else "There is no traffic to draw.")
    ax.set_xlabel(chart.x_label, loc="center", size=8.5, color=style.MUTED, **LITERAL)
    ax.set_ylabel(chart.y_label, size=8.5, color=style.MUTED, **LITERAL)
    ax.grid(axis="y", color=style.RULE, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    if chart.ticks:
        ax.set_xticks(list(chart.ticks), list(chart.ticks.values()), **LITERAL)
        ax.set(xlim=(-1, chart.n_periods), ylim=(0, 1.04 * ax.dataLim.y1 if drawn else 1))
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    if drawn:
        legend(ax, handles)
    return ax


def draw_silhouettes(ax: Axes, bands: dict[int, Array], least: float) -> None:
    """A band of falling values for each route; -1 is for removed tracks. `least` is marked."""
    recede(ax)
    if not bands:
        title(ax, "No silhouettes, because there are not two routes to compare.")
        ax.set(xticks=[], yticks=[])
        return
    mean = np.concatenate([values for route, values in bands.items() if route >= 0]).mean()
    meaning = "At 1 a track is far nearer to its own route than to the next; at 0, as near to both."
    heading = f"The mean silhouette of the tracks on routes is {mean:.2f}."
    title(ax, heading, f"{meaning} A route's core needs {least}.")
    total = sum(map(len, bands.values()))
    gap, top = total * min(0.015, 0.15 / len(bands)), 0.0
    labels: dict[float, str] = {}
    for (route, values), colour in zip(bands.items(), style.colours(list(bands)), strict=True):
        edges = np.linspace(0, len(values), min(len(values), MOST_BARS) + 1).astype(int)
        falling = np.sort(values)[::-1][edges[1:] - 1]
        ax.stairs(falling, top + edges, orientation="horizontal", fill=True, fc=(colour, 0.75))
        middle = top + len(values) / 2
        if middle - max(labels, default=-total) > total / 40:
            labels[middle] = f"{'removed' if route < 0 else f'route {route}'} ({len(values):,})"
        top += len(values) + gap
    lowest = min(values.min() for values in bands.values())
    ax.set(xlim=(lowest - 0.02 if lowest < 0 else 0, 1), ylim=(top, -gap))
    ax.set_yticks(list(labels), list(labels.values()), size=8.5, color=style.INK)
    ax.axvline(least, color=style.INK, linewidth=0.9, linestyle="--")
