"""Outputs that appear whole or not at all: written in a hidden folder, then moved into place."""

import os
import re
import secrets
import shutil
import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from geotraj.core.errors import GeotrajError
from geotraj.io import formats

_ADVICE = {
    "lock|in use|being used|denied": "check that you may write it and no other program holds it",
    "disk|space|quota|too large|I/O|writing|arrived|part ": "check that the disk has room",
}


@contextmanager
def whole_file(path: formats.PathLike) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` if the block ends without an error."""
    with whole_files([formats.as_path(path)]) as (temporary,):
        yield temporary


@contextmanager
def whole_files(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """A temporary path for each file. All arrive together; one that is not written is removed."""
    for path in paths:
        check_place(path)
    targets = [path.resolve() for path in paths]  # A link stays a link to the new file.
    with explaining(paths[0]), ExitStack() as stack:
        folders = [stack.enter_context(hidden_folder(target)) for target in targets]
        staged = [f / f"new{formats.suffix(p)}" for f, p in zip(folders, paths, strict=True)]
        yield staged
        publish(staged, targets)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A temporary folder to fill, which replaces `path` if the block ends without an error."""
    with explaining(path), hidden_folder(target := path.resolve()) as hidden:
        (new := hidden / "new").mkdir()
        yield new
        _move_all([(target, hidden / "old"), (new, target)])


@contextmanager
def hidden_folder(beside: Path) -> Iterator[Path]:
    """A folder that lasts for the block. On Windows, mkdtemp's would be its owner's alone."""
    (folder := beside.with_name(f".geotraj-{secrets.token_hex(4)}.partial")).mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write the file into one sentence that names it and the cause."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise unwritten(path, getattr(error, "strerror", None) or str(error)) from error


def unwritten(path: Path, cause: str) -> GeotrajError:
    """The error for a write that failed."""
    advice = [words for signs, words in _ADVICE.items() if re.search(signs, cause, re.I)]
    return GeotrajError(
        f"Could not write {path.name} ({' '.join(cause.split()).rstrip('.')[-200:]}), so nothing "
        f"was changed; {advice[0] if advice else 'choose another name, place or format'}."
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


def publish(staged: list[Path], targets: list[Path], claim: Callable[[], Any] = tuple) -> None:
    """Move files and their parts into place. `claim` may still object when they are on the disk."""
    away, into = [], []
    for new, target in zip(staged, targets, strict=True):
        old = [part for part in formats.parts(target) if part.exists()]
        away += [(part, new.with_name(f"old{n}{part.suffix}")) for n, part in enumerate(old)]
        others = [part for part in new.parent.iterdir() if part != new]
        into += [(part, target.with_suffix(part.suffix)) for part in others]
        into += [(new, target)] * new.exists()
    for new, target in into:
        with new.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
    claim()
    _move_all(into if len(into) == 1 == len(staged) else away + into)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or none. A .shp leaves first and arrives last, so it is never mixed."""
    done = []
    with _uninterrupted():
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
