"""JSON that is not GeoJSON: records at any depth, one to a line, or in columns; and MF-JSON."""

import json
import re
from collections import Counter
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.result_columns import clashes
from geotraj.io import names
from geotraj.io.cells import from_text
from geotraj.io.coordinates import point_columns
from geotraj.io.formats import TOO_LARGE
from geotraj.io.positions import position_columns
from geotraj.io.tables import as_utf8

_GEOJSON = re.compile(rb'[^\w\[{]*\{.*?("Feature|"features"|"Topology"|"coordinates")', re.S)
_BEYOND_GDAL = re.compile(rb'"MovingPoint"|\[\s*(-?\d{1,4}(\.\d+)?\s*,\s*){2,3}\d{9}')
"""MF-JSON, and a time as a vertex's last coordinate."""
_IN_LINES = re.compile(rb"\W*\{.*\}\s*\n[\s\x1e]*\{")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_BETWEEN = re.compile(r"[\s\x1e\ufeff]*")


def is_for_gdal(path: Path) -> bool:
    """Whether a file looks like GeoJSON or its kin, with no times that GDAL would drop."""
    with path.open("rb") as file:
        return bool(_GEOJSON.match(head := file.read(1 << 18))) and not _BEYOND_GDAL.search(head)


def read_json(path: Path, encoding: str | None) -> pd.DataFrame:
    """The records of a file, with nested names as a.b."""
    checks.fits(20 * path.stat().st_size, "Reading it", TOO_LARGE)
    values = _values(as_utf8(path.read_bytes(), encoding).decode())
    table = _flattened(values[0] if len(values) == 1 else values)
    while not _tells_position(table) and (lists := _longest_lists(table)):
        nested = lists[0] if len(lists) == 1 else "_records"
        if len(lists) > 1:  # Each is one mover's, under its name.
            table = table.melt(table.columns.drop(lists), lists, "folder", nested)
        table = table.explode(nested).dropna(subset=nested).reset_index(drop=True)
        inner = _flattened(table.pop(nested).tolist())
        if names.ranked(inner.columns, names.TIME):  # Any other is the time of the download.
            table = table.drop(columns=[*chain(*names.ranked(table.columns, names.TIME))])
        table = table.rename(columns=clashes(table.columns, inner.columns)).join(inner)
    table = table.rename(columns={"crs.properties.name": "crs"})
    text = {str(name): pa.array(map(_text, cells), pa.string()) for name, cells in table.items()}
    return from_text(text, len(table))


def checked_features(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """GDAL's table with the feature ids that repeat, which it drops if they are numbers.

    A broken line or an invalid feature, which it passes over in silence, is refused.
    """
    data, n_read = path.read_bytes(), len(table)
    ids = [] if "id" in table else re.findall(rb'"id"\s*:\s*(\d+)', data)
    in_lines = _IN_LINES.match(data[: 1 << 20]) or path.suffix.lower() == ".geojsonl"
    n_lines = sum(bool(line.strip()) for line in data.split(b"\n")) if in_lines else 0
    if max(n_lines, data.count(b'"geometry"')) > n_read or len(set(ids)) < len(ids):
        values = _values(data.decode(errors="replace"))
        features = values if in_lines else values[0].get("features") or []
        valid = [isinstance(one, dict) and one.get("type") == "Feature" for one in features]
        if len(features) > n_read and not all(valid):
            raise GeotrajError(
                f'Its feature {valid.index(False) + 1:,} lacks "type": "Feature", so it is not '
                "valid GeoJSON; mend it or delete it."
            )
        if ids and len(features) == n_read and any("id" in one for one in features):
            text = pa.array([_text(one.get("id")) for one in features], pa.string())
            return table.assign(**from_text({"id": text}, n_read))
    return table


def listed_columns(path: Path) -> list[str]:
    """The names that a GeoJSON of ours with no features lists beside them."""
    with suppress(ValueError, AttributeError):
        return [str(name) for name in json.loads(path.read_bytes()).get("columns", [])]
    return []


def _values(text: str) -> list[Any]:
    """Every JSON value in the text, with numbers as they are written."""
    values: list[Any] = []
    at = 0
    while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            line = text.count("\n", 0, at) + 1 if values else error.lineno
            raise GeotrajError(
                f"It is damaged or is not JSON (at line {line}, "
                f"{error.msg.lower().removesuffix(' at')}); mend it, or fetch it again."
            ) from error
        values.append(value)
    return values


def _flattened(value: Any) -> pd.DataFrame:
    """A row for each record; also for each place in columns of one length."""
    with suppress(TypeError, KeyError, ValueError):  # Strava's streams, in a list or by name.
        streams = value if isinstance(value, dict) else {one["type"]: one for one in value}
        if isinstance(streams["latlng"]["data"], list):
            return pd.DataFrame({name: stream["data"] for name, stream in streams.items()})
    if isinstance(value, dict) and {"columns", "data"} <= set(value):
        value = [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    elif isinstance(value, dict):
        sizes = {len(cells) if isinstance(cells, list | dict) else 0 for cells in value.values()}
        if len(sizes) == 1 and min(sizes) and _tells_position(pd.DataFrame(columns=list(value))):
            return pd.DataFrame(value).reset_index(drop=True)
        value = [value]
    if not (value and isinstance(value, list) and all(isinstance(row, dict) for row in value)):
        raise GeotrajError('It holds no records such as {"lon": 10.5, "lat": 57.25}; export those.')
    return pd.json_normalize(value).rename(columns=lambda name: name.removeprefix("properties."))


def _tells_position(table: pd.DataFrame) -> bool:
    return bool(position_columns(table) or point_columns(table))


def _longest_lists(table: pd.DataFrame) -> list[Any]:
    """The column whose cells list the most records, and any whose records have the same fields."""
    counts, fields = Counter[Any](), {}
    for name, cells in table.items():
        for cell in (c for c in cells if isinstance(c, list) and c and isinstance(c[0], dict)):
            counts[name] += len(cell)
            fields[name] = set(cell[0])
    return [name for name in fields if fields[name] == fields[counts.most_common(1)[0][0]]]


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | dict | bool):
        return json.dumps(cell, ensure_ascii=False)
    return cell or None if isinstance(cell, str) else None
