"""Outputs that appear whole or not at all: written in a hidden folder, then moved into place."""

import os
import shutil
import signal
import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from geotraj.core.errors import GeotrajError
from geotraj.io import formats


@contextmanager
def whole_file(path: formats.PathLike) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` if the block ends without an error."""
    with whole_files([formats.as_path(path)]) as (temporary,):
        yield temporary


@contextmanager
def whole_files(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """A temporary path for each file. All of them, and a shapefile's parts, arrive together."""
    for path in paths:
        check_place(path)
    targets = [path.resolve() for path in paths]  # A link stays a link to the new file.
    try:
        with ExitStack() as stack:
            staged = [
                Path(stack.enter_context(_folder_beside(target)), "new" + formats.suffix(path))
                for path, target in zip(paths, targets, strict=True)
            ]
            yield staged
            _publish(staged, targets)
    except (OSError, sqlite3.Error) as error:
        raise unwritten(paths[0], getattr(error, "strerror", None) or str(error)) from error


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which replaces `path` if the block ends without an error."""
    target = path.resolve()
    try:
        with _folder_beside(target) as hidden:
            (new := Path(hidden, "new")).mkdir()
            yield new
            with _uninterrupted():
                _move_all([(target, Path(hidden, "old")), (new, target)])
    except OSError as error:
        raise unwritten(path, error.strerror or str(error)) from error


def unwritten(path: Path, cause: str) -> GeotrajError:
    """The error for a write that failed."""
    return GeotrajError(
        f"Could not write {path.name} ({' '.join(cause.split()).rstrip('.')[-200:]}), so nothing "
        "was changed; check that the disk has room and that no other program holds the file."
    )


def check_place(path: Path) -> None:
    """Refuse a path at which no file can be put."""
    folder = Path(os.path.realpath(path)).parent
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's own raises on an impossible name)
        raise GeotrajError(f"There is no folder {path.parent} for {path.name}; make it first.")
    exists = os.path.exists(path)  # noqa: PTH110
    if exists and not path.is_file():
        raise GeotrajError(f"{path} is a folder or a device; give the output a file name.")
    if not os.access(folder, os.W_OK) or (exists and not os.access(path, os.W_OK)):
        raise GeotrajError(f"There is no permission to write {path}; choose another place.")


def copy_database(source: Path, target: Path) -> None:
    """Copy a GeoPackage in one transaction, with the edits that an open program has logged."""
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:

        def unless_locked(status: int, *_: int) -> None:
            if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise sqlite3.OperationalError("it is locked")

        old.backup(new, progress=unless_locked)


def _folder_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".partial", ".geotraj-", target.parent, True)


def _publish(staged: list[Path], targets: list[Path]) -> None:
    if formats.suffix(staged[0]) == ".gpkg" and Path(f"{targets[0]}-wal").exists():
        # It is open, as in QGIS. Its log would corrupt a new file that took its name.
        copy_database(staged[0], targets[0])
        return
    away, into = [], []
    for new, target in zip(staged, targets, strict=True):
        old = [part for part in formats.parts(target) if part.exists()]
        away += [(part, new.with_name(f"old{n}{part.suffix}")) for n, part in enumerate(old)]
        others = [part for part in new.parent.iterdir() if part != new]
        into += [(part, target.with_suffix(part.suffix)) for part in others] + [(new, target)]
    for new, target in into:
        with new.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
    with _uninterrupted():
        _move_all(into if len(into) == 1 else away + into)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or none. A .shp leaves first and arrives last, so it is never mixed."""
    done = []
    try:
        for source, target in moves:
            if source.exists():  # Where case is ignored, x.PRJ has already left as x.prj.
                source.replace(target)
                done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and a polite kill until the block has ended."""
    held: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    kinds = [
        k for k in (signal.SIGINT, signal.SIGTERM) if in_main and signal.getsignal(k) is not None
    ]
    before = {kind: signal.signal(kind, lambda number, _: held.append(number)) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
        for number in held:
            signal.raise_signal(number)
