"""Guards around GDAL, for what it would print, mistake or let pass."""

import logging
import shutil
import struct
import tempfile
import threading
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pyogrio import get_gdal_config_option, set_gdal_config_options
from pyogrio.util import vsi_path

from geotraj.core.errors import GeotrajError
from geotraj.io import formats

log = logging.getLogger(__name__)
WARNINGS_LOCK = threading.RLock()
"""Held while warnings are caught, here or in pandas: threads that overlap spoil the filters."""
_SETTINGS = {
    "OGR_SQLITE_CACHE": "64",  # MB. In the usual 2, a GeoPackage's spatial index thrashes.
    "OGR_SQLITE_PRAGMA": "secure_delete=OFF,synchronous=OFF",  # It only ever writes to a copy.
    "OGR_GEOJSON_MAX_OBJ_SIZE": "0",  # No limit, so that a very long track can be read back.
    "OGR_GEOJSON_DATE_AS_STRING": "YES",  # Or a name such as 10:30 would become a time.
}


@contextmanager
def session() -> Iterator[None]:
    """GDAL with our settings. What it warns of is logged, once each, and not printed."""
    with WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "'crs' was not provided|Measured|Several features with")
        before = {name: get_gdal_config_option(name) for name in _SETTINGS}
        set_gdal_config_options(_SETTINGS)
        try:
            yield
        finally:
            set_gdal_config_options(before)
    for message in list(dict.fromkeys(str(warning.message) for warning in caught))[:5]:
        log.warning("%s", message)


@contextmanager
def plain_path(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """The path, or a copy elsewhere if pyogrio would take it for a URL (any with a "!").

    The copy also mends XML that begins with spaces, as Strava's does.
    """
    path, is_indented = path.absolute(), False
    if formats.suffix(path) in (".gpx", ".kml"):
        with path.open("rb") as file:
            is_indented = file.read(4).removeprefix(BOM_UTF8)[:1].isspace()
    if vsi_path(str(path)) == str(path) and not is_indented:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="geotraj-") as folder:
        copy = Path(folder, "".join("_" if sign in "!?#;" else sign for sign in path.name))
        for part in filter(Path.exists, formats.parts(path)):
            (shutil.copytree if part.is_dir() else shutil.copyfile)(
                part, copy.with_suffix(part.suffix)
            )
        if is_indented:
            copy.write_bytes(path.read_bytes().removeprefix(BOM_UTF8).lstrip())
        yield copy
        for part in Path(folder).iterdir() if writing else []:
            shutil.copyfile(part, path.with_suffix(part.suffix))


def check_shapefile(path: Path) -> None:
    """Raise OSError if the parts do not hold the same whole records. GDAL would drop the rest."""
    parts = {formats.suffix(part): part for part in formats.parts(path) if part.exists()}
    if missing := [end for end in (".shx", ".dbf") if end not in parts]:
        raise GeotrajError(f"Its {missing[0]} part is missing; put all of its parts in one folder.")
    shp, shx, dbf = (np.fromfile(parts[end], np.uint8) for end in (".shp", ".shx", ".dbf"))
    n_rows, start, width = struct.unpack("<IHH", dbf[4:12].tobytes().ljust(8, b"\xff"))
    sizes = [max(100, 2 * int.from_bytes(part[24:28].tobytes())) for part in (shp, shx)]
    for end, part, size in (".shp", shp, sizes[0]), (".shx", shx, sizes[1]), (".dbf", dbf, start):
        if len(part) < size + n_rows * width * (end == ".dbf"):
            raise OSError(f"its {end} part ends early")
    at, length = shx[100 : sizes[1] - (sizes[1] - 100) % 8].view(">i4").reshape(-1, 2).T
    if n_rows < len(at):
        raise OSError(f"its .dbf part has {n_rows:,} rows for {len(at):,} shapes")
    words = shp[: len(shp) // 2 * 2].view(">u2")
    whole = {
        ".shx": (at >= 50) & (at < len(words) - 3),
        ".shp": (words.take(at + 2, mode="clip") | words.take(at + 3, mode="clip")) > 0,
        ".dbf": dbf[start :: max(width, 1)][:n_rows] > 0,
    }
    west, south, east, north = shp[36:68].view("<f8")
    is_flat_line = shp[32] in (3, 5) and len(at) and length[-1] > 2
    if is_flat_line and not shp[-16:].any() and not (west <= 0 <= east and south <= 0 <= north):
        whole[".shp"][-1] = False  # Its last vertex is 0, 0, outside the file's own bounds.
    for end, is_whole in whole.items():
        if not is_whole.all():
            raise OSError(f"its {end} part is blank at record {is_whole.argmin() + 1:,}")
