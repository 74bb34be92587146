"""A result in words and small tables, for the summary, the notebook and the report."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from geotraj.core.wording import counted, distance, duration
from geotraj.routes.ledger import FATES

if TYPE_CHECKING:
    from geotraj.routes.result import RouteResult

MOST_ROWS = 25
_ADVICE = {
    "invalid": "Check that the layer holds lines.",
    "isolated": "Try a longer period or a lower min_tracks=. If tracks hold several trips each, "
    "cut them with stops= or max_gap=; k= forces a number of routes.",
    "diffuse": "See the lanes, mine like movers apart with by=, or force routes with k=.",
    "outside": "Try a longer period or a lower min_tracks=.",
    "too_few": "Try a lower min_tracks= or a longer period.",
    "no_region": "Try a larger eps= or a lower min_samples=, or wider polygons as regions=.",
    "silhouette": 'Try another k=, or method="adaptive".',
}


def summary(found: "RouteResult", lanes: bool) -> str:
    """All of the account, as plain text."""
    opening = "\n".join([headline(found), *_shares(found, lanes)])
    if found.routes.empty and lanes and len(found.lanes):
        opening = f"Tracks share stretches, but not whole trips: see the lanes.\n{opening}"
    parts = [opening, "\n  ".join([_text(steps_table(found)), *steps_notes(found)])]
    if len(found.routes):
        parts.append(_text(routes_table(found).head(MOST_ROWS)))
    if len(found.routes) > MOST_ROWS:
        parts[-1] += f"\n  and {len(found.routes) - MOST_ROWS:,} more"
    if len(fates := fates_table(found)):
        parts.append(_text(fates))
    values = (f"{name} {value}" for name, value in parameters_shown(found).items())
    return "\n\n".join([*parts, f"Parameters: {', '.join(values)}"])


def headline(found: "RouteResult") -> str:
    """The outcome in a sentence; with no route, the main cause and what to try."""
    n, on = len(found.tracks), int(found.routes["n_tracks"].sum())
    if on:
        routes, regions = (
            counted(len(found.routes), "route"),
            counted(len(found.regions), "region"),
        )
        share = f"{on:,} of {counted(n, 'track')} ({on / n:.0%})"
        return f"{routes} and {regions}: {share} are on a route."
    if not n:
        return (
            "No routes, because there are no tracks. Any fixes lie outside the area or period, or "
            "are of movers that hardly move, which stops=None keeps."
        )
    if n == 1:
        return (
            "No routes, because there is only 1 track. Try a longer period; if it holds several "
            "trips, cut it with stops= or max_gap=."
        )
    if n < (least := found.parameters["min_tracks"]):
        cause = f"there are only {n} tracks and a route needs {least}"
        return f"No routes, because {cause}. {_ADVICE['too_few']}"
    fate, count, meaning = fates_table(found).iloc[0]
    advice = _ADVICE.get(fate, "Try without that filter.")
    among = counted(n, "track")
    return f"No routes among {among}. The commonest fate ({count:,}) is {fate}: {meaning}. {advice}"


def _shares(found: "RouteResult", lanes: bool) -> list[str]:
    """A sentence on how much of the distance travelled is explained, if any is."""
    shares = [f"{found.share:.0%} is on routes"] if len(found.routes) else []
    if lanes and len(found.lanes):
        verb = "" if shares else " is"
        shares.append(f"{found.network.share:.0%}{verb} on {counted(len(found.lanes), 'lane')}")
    return [f"Of the distance travelled, {' and '.join(shares)}."] if shares else []


def steps_table(found: "RouteResult") -> pd.DataFrame:
    """How many tracks were there after each step, and how many it removed."""
    steps = found.steps.to_numpy()
    removed = (steps[:, :-1] & ~steps[:, 1:]).sum(axis=0)
    table = {
        "tracks that": found.steps.columns[1:],
        "kept": steps.sum(axis=0)[1:],
        "removed": removed,
    }
    return pd.DataFrame(table)


def steps_notes(found: "RouteResult") -> list[str]:
    """What a reader must know for the adaptive method's steps to add up."""
    steps, notes = found.steps.to_numpy(), []
    if back := int((~steps[:, :-1] & steps[:, 1:]).sum()):
        notes.append(f"Corridors took back {counted(back, 'track')} that had too few like tracks.")
    if (found.tracks["fate"] == "corridor").any():
        notes.append("The last three steps find each route's core; their tracks keep their route.")
    return notes


def fates_table(found: "RouteResult") -> pd.DataFrame:
    """Why tracks are on no route, commonest cause first."""
    counts = found.tracks["fate"][found.tracks["route"].to_numpy() < 0].value_counts()
    counts = counts.sort_index().sort_values(ascending=False, kind="stable")
    table = {
        "on no route": counts.index,
        "tracks": counts.array,
        "meaning": counts.index.map(FATES),
    }
    return pd.DataFrame(table)


def routes_table(found: "RouteResult") -> pd.DataFrame:
    """The routes as people read them, without the columns that say nothing."""
    routes = found.routes
    table = {
        "route": routes["route"],
        **({f"by {found.parameters['by']}": routes["by_value"]} if "by_value" in routes else {}),
        "tracks": routes["n_tracks"],
        "whole way": routes["n_full"],
        "movers": routes["n_movers"],
        "from": routes["from_name"],
        "to": routes["to_name"],
        "opposite": routes["opposite"].astype(object).where(routes["opposite"] >= 0),
        "length": routes["length"].map(lambda metres: distance(metres, routes.crs)),
        "duration": routes["duration"].map(duration, na_action="ignore"),
        "width": routes["width"].map(lambda metres: distance(metres, routes.crs)),
        "silhouette": routes["silhouette"].map("{:.2f}".format, na_action="ignore"),
    }
    shown = pd.DataFrame(table).dropna(axis=1, how="all").astype(object)
    return pd.DataFrame(np.where(shown.isna(), "-", shown), shown.index, shown.columns)


def parameters_shown(found: "RouteResult") -> dict[str, str]:
    """The parameters as text. One that differs between groups is given as its range."""
    varied = found.parameters.get("per_group", {})

    def shown(name: str, value: Any) -> str:
        return distance(value, found.routes.crs) if name in ("tolerance", "eps") else str(value)

    texts = {}
    for name, value in found.parameters.items():
        if value is not None and not isinstance(value, dict):
            values = varied.get(name, [value])
            texts[name] = " to ".join(dict.fromkeys(shown(name, f(values)) for f in (min, max)))
    return texts


def _text(table: pd.DataFrame) -> str:
    """Indented columns: words to the left, figures to the right."""
    columns = []
    for name, values in table.items():
        cells = [str(name), *(f"{v:,}" if isinstance(v, int) else str(v) for v in values.tolist())]
        pad = str.ljust if any(cell[:1].isalpha() for cell in cells[1:]) else str.rjust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join(f"  {'  '.join(row)}".rstrip() for row in zip(*columns, strict=True))
