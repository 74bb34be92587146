"""The files inside a zip archive or a compressed file."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
from collections.abc import Generator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import formats

Member = tuple[Path, bytes | bytearray | None, str | None]
"""A file, its bytes if it is unpacked text that is on no disk, and the layer to take from it."""

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OPENERS[".zst"] = lambda file: pa.CompressedInputStream(file, "zstd")
_MOST_PACKING = 200
"""Real data packs to a fifth or a twentieth; only filler packs this many times."""
_ALWAYS_UNPACKED = 1 << 27


def members(path: Path, layer: str | None) -> Generator[Member, None, None]:
    """The files of data that a path holds."""
    if (suffix := formats.suffix(path)) not in (".zip", *_OPENERS):
        yield path, None, layer
        return
    with tempfile.TemporaryDirectory(prefix="geotraj-") as folder, path.open("rb") as file:
        if suffix == ".zip":
            yield from _unzipped(zipfile.ZipFile(file), folder, layer)
            return
        stream, data = _OPENERS[suffix](file), bytearray()
        while block := stream.read(1 << 24):
            data += block
            _check_size(len(data), file.tell())
        inner = Path(folder, path.stem if Path(path.stem).suffix else f"{path.stem}.csv")
        if formats.suffix(inner) not in formats.TEXT:
            inner.write_bytes(data)
        yield inner, None if inner.exists() else data, layer


def _unzipped(archive: zipfile.ZipFile, folder: str, layer: str | None) -> Any:
    entries = {PurePosixPath(entry.filename): entry for entry in archive.infolist()}
    entries = {name: e for name, e in entries.items() if not e.is_dir() and name.name[0] != "."}
    listed = sorted({n.parent if n.parent.suffix.lower() == ".gdb" else n for n in entries})
    named = [name for name in listed if layer in (name.stem, name.name, str(name))]
    listed, layer = (named, None) if named else (listed, layer)
    # Only the surest format is taken, which leaves out a README.txt.
    kinds = *formats.LAYERS, *formats.PARQUET, ".csv", *formats.SHEETS, *formats.TEXT, *formats.JSON
    kind = next((end for end in kinds if any(n.suffix.lower() == end for n in listed)), None)
    chosen = [name for name in listed if kind in (None, name.suffix.lower())]
    if len(chosen) != 1 and (layer or kind in (None, ".shp", ".gpkg", ".gdb")):
        choices = ", ".join(repr(str(name)) for name in chosen[:40]) or "nothing"
        raise GeotrajError(f"It holds {choices}; choose one with layer=.")
    for main in chosen:
        parts = [e for n, e in entries.items() if main in (n.parent, n.with_suffix(main.suffix))]
        _check_size(sum(e.file_size for e in parts), sum(e.compress_size for e in parts))
        if kind in formats.TEXT and kind != ".tab":
            yield Path(main.name), archive.read(entries[main]), layer
        else:
            paths = {PurePosixPath(e.filename): Path(archive.extract(e, folder)) for e in parts}
            yield paths.get(main) or paths.popitem()[1].parent, None, layer


def _check_size(unpacked: int, packed: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, _MOST_PACKING * packed):
        raise GeotrajError(
            f"It unpacks to over {_MOST_PACKING} times its size, as no real data does; if you "
            "trust it, unpack it yourself."
        )
    checks.fits(2 * unpacked, "Unpacking it", formats.TOO_LARGE)
