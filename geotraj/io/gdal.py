"""Guards around GDAL, for what it would print, mistake or let pass."""

import logging
import shutil
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyogrio import get_gdal_config_option, set_gdal_config_options
from pyogrio.util import vsi_path

from geotraj.io import formats

log = logging.getLogger(__name__)
_SETTINGS = {
    "OGR_SQLITE_CACHE": "64",  # MB. In the usual 2, a GeoPackage's spatial index thrashes.
    "OGR_GEOJSON_MAX_OBJ_SIZE": "0",  # No limit, so that a very long track can be read back.
    "OGR_GEOJSON_DATE_AS_STRING": "YES",  # Or a name such as 10:30 would become a time.
}


@contextmanager
def session() -> Iterator[None]:
    """GDAL with our settings. What it warns of is logged, once each, and not printed."""
    before = {name: get_gdal_config_option(name) for name in _SETTINGS}
    set_gdal_config_options(_SETTINGS)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.filterwarnings(
                "ignore", "'crs' was not provided|Measured|Several features with"
            )
            yield
    finally:
        set_gdal_config_options(before)
    for message in list(dict.fromkeys(str(warning.message) for warning in caught))[:5]:
        log.warning("%s", message)


@contextmanager
def plain_path(path: Path, *, writing: bool = False) -> Iterator[Path]:
    """The path, or a copy elsewhere if pyogrio would take it for a URL (any with a "!")."""
    path = path.absolute()
    if vsi_path(str(path)) == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="geotraj-") as folder:
        copy = Path(folder, "".join("_" if sign in "!?#;" else sign for sign in path.name))
        for part in filter(Path.exists, formats.parts(path)):
            shutil.copyfile(part, copy.with_suffix(part.suffix))
        yield copy
        for part in Path(folder).iterdir() if writing else []:
            shutil.copyfile(part, path.with_suffix(part.suffix))


def check_shapefile(path: Path) -> None:
    """Raise OSError if a part is shorter than its header says. GDAL would drop the rest."""
    for part in filter(Path.exists, formats.parts(path)):
        if formats.suffix(part) in (".shp", ".shx", ".dbf"):
            with part.open("rb") as file:
                header = file.read(28).ljust(28, b"\xff")
            rows, start, width = struct.unpack("<IHH", header[4:12])
            is_table = formats.suffix(part) == ".dbf"
            length = start + rows * width if is_table else 2 * int.from_bytes(header[24:])
            if part.stat().st_size < length:
                raise OSError(f"its {part.suffix} part ends early")
