"""The files inside a zip archive or a compressed file."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
from collections.abc import Generator, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa

from geotraj.core import checks
from geotraj.core.errors import GeotrajError
from geotraj.io import formats
from geotraj.io.contents import TOO_LARGE

_OPENERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
_BLOCK = 1 << 24
_MOST_PACKING = 200
"""Real data packs to a fifth or a twentieth; only filler packs this many times."""
_ALWAYS_UNPACKED = 1 << 27


class Member(NamedTuple):
    """A plain file and the layer to take from it. Unpacked text is in `data`, and on no disk."""

    path: Path
    layer: str | None
    data: bytearray | None = None

    def open(self) -> Any:
        """Its bytes, as an Arrow file."""
        return pa.OSFile(str(self.path)) if self.data is None else pa.BufferReader(self.data)

    @property
    def is_text(self) -> bool:
        """Whether it is delimited text. MapInfo's tables share the ending .tab."""
        if formats.suffix(self.path) != ".tab":
            return formats.suffix(self.path) in formats.TEXT
        with self.open() as file:
            return file.read(6).lower() != b"!table"


def members(path: Path, layer: str | None) -> Generator[Member, None, None]:
    """The files of data that a path holds. Each lasts until the next is asked for."""
    if (suffix := formats.suffix(path)) not in (".zip", *formats.COMPRESSED):
        yield Member(path, layer)
        return
    with tempfile.TemporaryDirectory(prefix="geotraj-") as folder, path.open("rb") as file:
        if suffix == ".zip":
            yield from _unzipped(file, Path(folder), layer)
        else:
            name = path.stem if Path(path.stem).suffix else f"{path.stem}.csv"
            yield _unpacked(_OPENERS[suffix](file), file, Member(Path(folder, name), layer))


def _unpacked(stream: Any, packed: Any, member: Member) -> Member:
    data, start = bytearray(), packed.tell()
    while block := stream.read(_BLOCK):
        data += block
        if len(data) > max(_ALWAYS_UNPACKED, _MOST_PACKING * (packed.tell() - start)):
            raise GeotrajError(
                f"It unpacks to over {_MOST_PACKING} times its size, as no real data does; if you "
                "trust it, unpack it yourself."
            )
        checks.fits(2 * len(data), "Unpacking it", TOO_LARGE)
    if formats.suffix(member.path) in (".csv", ".tsv", ".txt", ".psv"):
        return member._replace(data=data)
    member.path.parent.mkdir(parents=True, exist_ok=True)
    member.path.write_bytes(data)
    return member


def _unzipped(file: Any, folder: Path, layer: str | None) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        entries = {PurePosixPath(e.filename): e for e in archive.infolist() if not e.is_dir()}
        entries = {name: entry for name, entry in entries.items() if name.name[0] != "."}
        listed = list({n.parent if n.parent.suffix.lower() == ".gdb" else n for n in entries})
        chosen = _data_files(listed)
        if named := [name for name in listed if layer in (name.stem, name.name, str(name))]:
            chosen, layer = _data_files(named), None
        if len(chosen) > 1 and (layer or chosen[0].suffix.lower() in (".shp", ".gpkg", ".gdb")):
            choices = ", ".join(repr(str(name)) for name in chosen)
            raise GeotrajError(f"It holds {choices}; choose one with layer=.")
        for main in chosen:
            parts = [n for n in entries if main in (n.parent, n.with_suffix(main.suffix))]
            size, packed = (
                sum(getattr(entries[n], field) for n in parts)
                for field in ("file_size", "compress_size")
            )
            checks.fits(size if size < _MOST_PACKING * packed else 9 * size, "Unpacking", TOO_LARGE)
            with tempfile.TemporaryDirectory(dir=folder) as home:
                member = Member(Path(home, _leaf(main)), layer)
                for name in parts:
                    path = (member.path if name.parent == main else Path(home)) / _leaf(name)
                    part = _unpacked(archive.open(entries[name]), file, Member(path, layer))
                    member = part if name == main else member
                yield member


def _leaf(name: PurePosixPath) -> str:
    return name.name.replace("\\", "_").replace(":", "_")


def _data_files(names: list[PurePosixPath]) -> list[PurePosixPath]:
    """The members in the surest format that there is, which leaves out a README.txt."""
    tables = *formats.PARQUET, ".csv", *formats.SHEETS, *formats.TEXT, *formats.JSON
    for suffix in *formats.LAYERS, *tables:
        if found := sorted(name for name in names if name.suffix.lower() == suffix):
            return found
    if len(names) != 1:
        raise GeotrajError("It holds no file in a format that geotraj knows; name one with layer=.")
    return names
