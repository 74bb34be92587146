"""Changing some layers of a GeoPackage that other programs may be using."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from geotraj.io.staging import hidden_folder, publish

RESULT_MARK = "Made by geotraj"
"""The description of a layer that a later run may replace."""
_PAGES_A_STEP = 64  # Few enough for SQLite's cache, so that the first step leaves the file as is.


class ChangedError(OSError):
    """Another program changed the file while a copy of it was being edited."""


def is_database(path: Path) -> bool:
    """Whether there is an SQLite file at the path."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def describe(path: Path, layer: str) -> tuple[list[str], bool]:
    """The columns of any table of this name, in any letter case, and whether it has our mark."""
    if not is_database(path):
        return [], False
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT name FROM pragma_table_info(?)", [layer]).fetchall()
        query = "SELECT 1 FROM gpkg_contents WHERE table_name = ? AND description = ?"
        is_marked = database.execute(query, [layer, RESULT_MARK]).fetchone() is not None
    return [name for (name,) in rows], is_marked


def drop(path: Path, layer: str) -> None:
    """Remove a layer of a result, whose name is a plain word."""
    lists = _tables(path) & {
        "gpkg_extensions",
        "gpkg_ogr_contents",
        "gpkg_geometry_columns",
        "gpkg_contents",
    }
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"DROP TABLE IF EXISTS rtree_{layer}_geom")
        database.execute(f"DROP TABLE {layer}")
        for table in lists:
            database.execute(f"DELETE FROM {table} WHERE table_name = ?", [layer])  # nosec B608


@contextmanager
def edited(path: Path, layers: Iterable[str]) -> Iterator[Path]:
    """A copy in which to change these layers. It goes back unless the file has changed since."""
    with hidden_folder(path := path.resolve()) as folder:
        copy = folder / "new.gpkg"
        if not is_database(path):
            yield copy
            publish([copy], [path], lambda: _claim(path))
            return
        with path.open("rb", buffering=0) as file, closing(sqlite3.connect(path)) as watch:

            def state() -> tuple[object, ...]:
                """What any commit changes: the header's counter, or the version of a log (WAL)."""
                file.seek(0)
                has_log = (header := file.read(100))[18] == 2
                version = has_log and watch.execute("PRAGMA data_version").fetchall()
                return version or header, path.stat().st_ino

            before = state()
            _copy(path, copy, lambda: True)
            tables = _tables(copy)
            yield copy
            # pyogrio begins a new file in place of one that GDAL cannot open.
            ours = "|".join(re.escape(name.lower()) for name in layers)
            if any(
                not re.fullmatch(f"{ours}|rtree_({ours})_.*", t) for t in tables - _tables(copy)
            ):
                raise OSError("it is a database, but not a sound GeoPackage")
            _copy(copy, path, lambda: state() == before)


def _tables(path: Path) -> set[str]:
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'table'")
        return {name for (name,) in rows}


def _claim(path: Path) -> None:
    """Take the name of a new file, unless another writer has."""
    if is_database(path):
        raise ChangedError
    try:
        path.touch(exist_ok=path.exists())
    except FileExistsError as error:
        raise ChangedError from error


def _copy(source: Path, target: Path, may_go_on: Callable[[], bool]) -> None:
    """Copy in one transaction. `may_go_on` is asked once the target is locked against writers."""
    questions = [may_go_on]

    def after_step(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("it is locked")
        if questions and not questions.pop()():
            raise ChangedError

    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        n_pages = old.execute("PRAGMA page_count").fetchone()[0]
        old.backup(new, pages=min(_PAGES_A_STEP, n_pages - 1), progress=after_step)
