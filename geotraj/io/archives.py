"""The files inside a zip archive or a compressed file."""

import bz2
import gzip
import lzma
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import formats
from geotraj.io.contents import TOO_LARGE

_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
}
_BLOCK = 1 << 24


@contextmanager
def unpacked(path: Path, layer: str | None) -> Iterator[tuple[list[Path], str | None]]:
    """The plain files that a path holds, and `layer` unless it chose one of them."""
    if (suffix := formats.suffix(path)) not in (".zip", *formats.COMPRESSED):
        yield [path], layer
        return
    with tempfile.TemporaryDirectory(prefix="geotraj-") as folder:
        if suffix == ".zip":
            yield _unzip(path, Path(folder), layer)
            return
        inner = Path(folder, path.stem if Path(path.stem).suffix else f"{path.stem}.csv")
        with _OPENERS[suffix](path) as packed, inner.open("wb") as plain:
            while block := packed.read(_BLOCK):
                plain.write(block)
                checks.fits(plain.tell(), "Unpacking it", TOO_LARGE)
        yield [inner], layer


def _unzip(path: Path, folder: Path, layer: str | None) -> tuple[list[Path], str | None]:
    with zipfile.ZipFile(path) as archive:
        members = {
            PurePosixPath(member.filename): member
            for member in archive.infolist()
            if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
        }
        chosen = _data_files(list(members))
        if named := [name for name in members if layer in (name.stem, name.name, str(name))]:
            chosen, layer = _data_files(named), None
        if len(chosen) > 1 and (layer or chosen[0].suffix.lower() in (".shp", ".gpkg")):
            listed = ", ".join(repr(str(name)) for name in chosen)
            raise GeotrajError(f"It holds {listed}; choose one with layer=.")
        stems = {name.with_suffix(""): folder / str(place) for place, name in enumerate(chosen)}
        wanted = {name: m for name, m in members.items() if name.with_suffix("") in stems}
        checks.fits(sum(m.file_size for m in wanted.values()), "Unpacking it", TOO_LARGE)
        for name, member in wanted.items():
            (home := stems[name.with_suffix("")]).mkdir(exist_ok=True)
            with archive.open(member) as packed, (home / _leaf(name)).open("wb") as plain:
                shutil.copyfileobj(packed, plain)
    return [stems[name.with_suffix("")] / _leaf(name) for name in chosen], layer


def _leaf(name: PurePosixPath) -> str:
    return name.name.replace("\\", "_").replace(":", "_")


def _data_files(names: list[PurePosixPath]) -> list[PurePosixPath]:
    """The members in the surest format that there is, which leaves out a README.txt."""
    layers = [suffix for suffix in formats.LAYERS if suffix != ".json"]
    for suffix in (*layers, *formats.PARQUET, ".csv", *formats.SHEETS, *formats.TEXT, ".json"):
        if found := sorted(name for name in names if name.suffix.lower() == suffix):
            return found
    raise GeotrajError("It holds no file in a format that geotraj reads; unpack it and look.")
