"""The interpreters on which Set up may build, and what to install if none will do."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

SYSTEM = sys.platform
NAMES = (*(f"python3.{minor}" for minor in range(15, 10, -1)), "python3", "python")
MAC_FOLDERS = ("/usr/local/bin", "/opt/homebrew/bin")
"""Where python.org's installer and Homebrew link theirs. An application's PATH has neither."""
_APPLES_OWN = "/usr/bin/python3"  # Too old, and running it offers to install Xcode.
_REGISTERED = r"Software\Python\PythonCore"
_WHERE_FROM = {
    "win32": "install one from python.org",
    "darwin": "install one from python.org or Homebrew (the one inside QGIS.app cannot be used)",
}


def candidates() -> list[str]:
    """Paths of Pythons that exist, once each: QGIS's own, then the system's, newest first."""
    own = [
        str(Path(folder, name))  # On Windows and macOS, sys.executable is QGIS itself.
        for folder in (sys.prefix, Path(sys.prefix, "bin"), Path(sys.executable).parent)
        for name in (f"python3.{sys.version_info.minor}", "python3", "python")
    ]
    installed = []
    if SYSTEM == "win32":
        installed = sorted(_registered(), reverse=True)
    elif SYSTEM == "darwin":
        installed = [str(Path(folder, name)) for name in NAMES for folder in MAC_FOLDERS]
    found: dict[Path, str] = {}
    for python in filter(None, map(shutil.which, [*own, *installed, *NAMES])):
        if not (SYSTEM == "darwin" and _is_bundled(python)):
            found.setdefault(Path(python).resolve(), python)
    return list(found.values())


def how_to_get_one() -> str:
    """Advice, as a clause."""
    return _WHERE_FROM.get(SYSTEM, "install one (on Debian or Ubuntu, the package python3-venv)")


def dll_folder(python: str) -> Path | None:
    """The folder of SQLite's and OpenSSL's DLLs, if this Python is OSGeo4W's."""
    root = os.environ.get("OSGEO4W_ROOT")
    if root and Path(root).resolve() in Path(python).resolve().parents:
        return Path(root).resolve() / "bin"
    return None


def _is_bundled(python: str) -> bool:
    """An application's Python gives a venv no standard library, and refuses unsigned modules."""
    folders = Path(python).resolve().parents
    return python == _APPLES_OWN or any(folder.suffix == ".app" for folder in folders)


def _registered() -> Iterator[str]:
    """The Pythons in the Windows registry (PEP 514). OSGeo4W leaves none of them on the PATH."""
    winreg = import_module("winreg")
    for hive in winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE:
        with suppress(OSError), winreg.OpenKey(hive, _REGISTERED) as versions:
            for number in range(winreg.QueryInfoKey(versions)[0]):
                key = rf"{winreg.EnumKey(versions, number)}\InstallPath"
                with suppress(OSError):
                    yield str(Path(winreg.QueryValue(versions, key), "python.exe"))
