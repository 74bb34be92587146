"""Opening files of fixes or tracks."""

import logging
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.core.progress import report
from geotraj.core.wording import counted
from geotraj.ground.antimeridian import rejoin
from geotraj.io import formats
from geotraj.io.archives import members
from geotraj.io.combining import Named, Template, combine
from geotraj.io.fixes import Contents, Fixes, flat, with_geometry
from geotraj.io.gdal import WARNINGS_LOCK
from geotraj.io.parquet import read_parquet
from geotraj.io.positions import NoPositionError, place
from geotraj.io.records import is_for_gdal, read_json
from geotraj.io.tables import read_sheet, read_text
from geotraj.io.vector import read_layer
from geotraj.io.vertices import are_timed, vertices

log = logging.getLogger(__name__)
_DAMAGE = (
    *(DataSourceError, DataLayerError, pa.ArrowException, shapely.errors.GEOSException),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError),
)


def read(
    path: formats.Paths,
    *,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
) -> GeoDataFrame:
    """Open fixes or tracks as a GeoDataFrame, with every row and column of the file.

    Parameters
    ----------
    path
        A file, a pattern such as ``"ais/*.csv"``, or a list of them, read as one data set: CSV,
        Excel, Parquet, JSON, GPX, KML or any other vector format of GDAL's, also compressed.
    x, y
        The coordinate columns of a table, where their names are not recognised.
    crs
        The CRS that the coordinates are in, whatever the file says; ``"none"`` for plane units.
    layer
        The layer, the sheet or the member of a zip archive, where there are several.
    dayfirst
        Whether 07/09/2021 is in September, where the dates themselves do not show it.
    encoding
        The code page of the text, where the one that the log names is wrong.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "fixes.csv")
    ...     _ = path.write_text("MMSI;Lon;Lat\\n219000734;10,92;57,29\\n")
    ...     read(path).geometry[0]
    <POINT (10.92 57.29)>
    """
    with WARNINGS_LOCK:
        files = formats.expand(path)
        data = load(files, x=x, y=y, crs=crs, layer=layer, dayfirst=dayfirst, encoding=encoding)
        frame = data.to_frame() if isinstance(data, Fixes) else data
    frame.attrs["source"] = files[0].name + f" and {len(files) - 1:,} more" * (len(files) > 1)
    return frame


def load(path: formats.Paths, **options: Any) -> Any:
    """As `read`, but points come as Fixes, with no geometry made. The options are `Reader`'s."""
    reader, files = Reader(**options), formats.expand(path)
    named, origin = [], ""
    for done, file in enumerate(files):
        report(done / len(files), "Reading")
        found, origin = reader.open(file)
        named += found
    if reader.wants_vertices(named):
        named = [(file, _as_fixes(source)) for file, source in named]
    data = finished(*combine(named, reader.dayfirst, reader.parse_times))
    del named, found
    tell_read(data, len(data), files, origin)
    pa.default_memory_pool().release_unused()
    report(1.0, "Reading")
    return data


@dataclass(frozen=True)
class Reader:
    """The options of `read`, and three more.

    `prefer` names the layers to look for in a result. `want` is "fixes" (lines come as
    their vertices), "tracks" (only those with a time for each vertex do) or "rows" (a table needs
    no position). With `parse_times` off, times written as numbers or like 07/09/2021 stay so.
    """

    x: str | None = None
    y: str | None = None
    crs: Any = None
    layer: str | None = None
    dayfirst: bool | None = None
    encoding: str | None = None
    prefer: Sequence[str] = ("tracks",)
    want: str | None = None
    parse_times: bool = True

    def __post_init__(self) -> None:
        if (self.x is None) != (self.y is None):
            raise GeotrajError("A position takes two columns; give both x= and y=, or neither.")
        checks.choice("dayfirst", self.dayfirst, (None, True, False))

    def open(self, file: Path, part: Any = None) -> tuple[Named, str]:
        """The file, or each member of an archive, by its path; and where its positions were."""
        named, origin = [], ""
        with explaining(file), closing(members(file, self.layer)) as found:
            for path, data, layer in found:
                source = read_parquet(file, part) if part else self._contents(path, data, layer)
                try:
                    source, origin = place(source, self.x, self.y, self.crs)
                except NoPositionError:
                    if self.want != "rows":
                        raise
                source = _as_fixes(source) if self.want == "fixes" else flat(source)
                named.append((file / path.name, source))
        return [(file, named[0][1])] if len(named) == 1 else named, origin

    def wants_vertices(self, named: Named) -> bool:
        """Whether tracks are wanted, and these are lines whose vertices have times."""
        lines = (s for _, s in named if s.shapes is not None and not s.of_points)
        return self.want == "tracks" and any(are_timed(s.table, s.shapes) for s in lines)

    def _contents(self, path: Path, data: Any, layer: str | None) -> Contents:
        if formats.is_parquet(path):
            return read_parquet(path)
        if (suffix := formats.suffix(path)) != ".gdb" and path.is_dir():
            raise GeotrajError(
                f"It is a folder; name its files with a pattern, as in '{path}/*.csv'."
            )
        if suffix in formats.SHEETS:
            return Contents(read_sheet(path, layer))
        if suffix in formats.JSON:
            with suppress(DataSourceError):  # Read as records, it shows its real fault.
                if is_for_gdal(path):
                    return read_layer(path, layer, self.prefer, self.encoding)
            return Contents(read_json(path, self.encoding))
        if suffix in formats.TEXT:
            with pa.OSFile(str(path)) if data is None else pa.BufferReader(data) as file:
                if file.read(6).lower() != b"!table":  # MapInfo's, which also ends in .tab.
                    return Contents(read_text(file, self.encoding))
        return read_layer(path, layer, self.prefer, self.encoding)


def finished(source: Contents, template: Template) -> Any:
    """The source as Fixes, as a layer of other shapes, or as a bare table."""
    table, shapes, crs = source
    if shapes is None:
        return table
    if source.of_points:
        return replace(Fixes.at(table, shapes, crs), schema=template.schema)
    if len(shapes) and shapely.is_missing(shapes).all():
        log.warning("No row has a geometry that can be read.")
    return with_geometry(table, rejoin(shapes), crs)


@contextmanager
def explaining(file: Path) -> Iterator[None]:
    """Turn a failure to read the file into one sentence that names it and the cause."""
    try:
        yield
    except (GeotrajError, MemoryError, UnicodeError, *_DAMAGE) as error:
        if isinstance(error, GeotrajError):
            reason = str(error)
        elif isinstance(error, MemoryError):
            reason = f"It does not fit in memory; {formats.TOO_LARGE}."
        elif isinstance(error, UnicodeError) or "UTF8" in str(error):
            reason = 'Its text is not UTF-8; name its code page, such as encoding="cp1252".'
        elif isinstance(error, OSError) and error.errno:
            reason = f"{error.strerror}; check the file and the disk."
        else:
            cause = " ".join(str(error).split(";")[0].split()).rstrip(".")
            reason = (
                f"It is damaged, or not what its name says ({cause}); fetch or export it again."
            )
        raise GeotrajError(f"Cannot read {file.name}: {reason[0].lower()}{reason[1:]}") from error


def tell_read(data: Any, n_rows: int, files: list[Path], origin: str) -> None:
    """Log what was read, of which `data` may be a sample."""
    what = files[0].name if len(files) == 1 else f"{len(files):,} files"
    if not isinstance(data, Fixes | GeoDataFrame):
        log.info("Read %s from %s.", counted(n_rows, "row"), what)
        return
    rows = counted(n_rows, "fix", "es") if isinstance(data, Fixes) else counted(n_rows, "row")
    system = data.crs.name if data.crs else "no CRS, so distances are in its own units"
    log.info("Read %s from %s. Position: %s (%s).", rows, what, origin, system)


def _as_fixes(source: Contents) -> Contents:
    if source.of_points or shapely.get_dimensions(source.shapes).max(initial=-1) != 1:
        return flat(source)
    return Contents(*vertices(source.table, rejoin(source.shapes)), source.crs)
