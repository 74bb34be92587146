"""Making the private environment and filling it, on the first Python that proves able."""

from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException

from . import child, environment, pythons

_CAN_MAKE_ONE = "import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))"
_LOADS = "import pip, sqlite3, geopandas, numba"
_SITE_PACKAGES = "import sysconfig; print(sysconfig.get_path('purelib'))"
_PACKAGES_EXPECTED = 45  # With their own dependencies; it only paces the bar.
_NO_WHEEL = re.compile(r"No matching distribution found for (\S+)")
_FULL = ("No space left", "not enough space")
_UNREACHABLE = ("connection broken", "NewConnectionError", "ProxyError", "timed out", "SSLError")
_OFFLINE = (
    "The packages could not be downloaded; go online, or under Options for pip give your proxy "
    "(--proxy URL) or a folder of wheels (--no-index --find-links FOLDER)"
)


class Unfit(Exception):
    """Why one Python will not do, as a clause; another may."""


def provide(given: str, pip_options: list[str], feedback: Any) -> None:
    """Leave a private environment whose packages load. `given` is the user's choice of Python."""
    # An upgrade of QGIS can take away the Python that the environment was built on.
    if not given and environment.is_set_up() and not _complaint(["-c", _LOADS], feedback):
        return
    reasons = []
    for base in [given] if given else pythons.candidates():
        if not _complaint(["-c", _CAN_MAKE_ONE], feedback, base):
            try:
                _create(base, feedback)
                _install(pip_options, feedback)
                return
            except Unfit as reason:
                reasons.append(f"{base} will not do: {reason}.")
                feedback.pushInfo(reasons[-1])
    found = " ".join(reasons) or "No Python 3.11 or later with venv was found."
    raise QgsProcessingException(
        f"{found} To use another Python, {pythons.how_to_get_one()} and run Set up again; "
        "if it is not found, name it under Python to build on."
    )


def _complaint(arguments: list[str], feedback: Any, python: str = "") -> str:
    """The last line that a Python (the private one) prints as it fails; nothing if it succeeds."""
    command = [python or str(environment.private_python()), *arguments]
    try:
        ended = child.run(command, feedback, feedback.pushDebugInfo)
    except QgsProcessingException as error:
        return str(error)
    return ["it failed", *ended.last_lines][-1][-200:] if ended.status else ""


def _create(base: str, feedback: Any) -> None:
    folder, python = environment.folder(), str(environment.private_python())
    feedback.setProgressText(f"Making an environment in {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    environment.receipt().unlink(missing_ok=True)
    why = _complaint(["-m", "venv", "--clear", "--without-pip", str(folder)], feedback, base)
    if not why and (dlls := pythons.dll_folder(base)):
        # OSGeo4W adds this folder in a sitecustomize.py, which a venv never loads.
        packages = Path(child.run([python, "-c", _SITE_PACKAGES], feedback, len).last_lines[-1])
        line = f"import os; os.add_dll_directory({str(dlls)!a})\n"
        (packages / "osgeo4w.pth").write_text(line, "ascii")
    if why := why or _complaint(["-m", "ensurepip"], feedback):
        raise Unfit(f"it cannot make an environment in {folder} ({why})")


def _install(options: list[str], feedback: Any) -> None:
    def show(line: str) -> None:
        if line.startswith("Collecting"):
            feedback.setProgress(min(70, feedback.progress() + 70 / _PACKAGES_EXPECTED))
            feedback.pushConsoleInfo(line.partition(" (from")[0])
        elif line.startswith("Installing"):
            feedback.setProgressText("Unpacking and byte-compiling them")
        elif line.startswith(("Successfully", "WARNING: Retrying", "ERROR")):
            feedback.pushConsoleInfo(line)

    feedback.setProgressText("Fetching packages")
    pip = [str(environment.private_python()), "-m", "pip", "install", "--only-binary=:all:"]
    pip += ["--compile", "--no-input", "--progress-bar=off", "--disable-pip-version-check"]
    pip += ["--retries=2", "-r", str(environment.REQUIREMENTS), *options]
    ended = child.run(pip, feedback, show)
    if ended.status:
        raise _pip_failure("\n".join(ended.last_lines), "--no-index" in options)
    if why := _complaint(["-c", _LOADS], feedback):
        raise Unfit(f"the packages do not load in it ({why})")


def _pip_failure(printed: str, is_offline: bool) -> Exception:
    """Unfit where another Python may have the wheels; else the error that ends Set up."""
    missing, last = _NO_WHEEL.search(printed), printed.rpartition("\n")[2]
    if any(sign in printed for sign in _FULL):
        advice = "The disk is full; free about 1.5 GB"
    elif any(sign in printed for sign in _UNREACHABLE):
        advice = _OFFLINE
    elif missing and is_offline:
        return Unfit(f"no wheel of {missing[1]} for it was found; add one, or go online")
    elif missing and missing[1].startswith("pyproj") and _is_early_apple_silicon():
        advice = f"On Apple silicon, {missing[1]} needs macOS 14 or later; update macOS"
    elif missing:
        return Unfit(f"{missing[1]} is not published for it on this system")
    else:
        advice = f"pip could not install the packages ({last}); mend that"
    return QgsProcessingException(f"{advice}, then run Set up again.")


def _is_early_apple_silicon() -> bool:
    release, _, machine = platform.mac_ver()
    return machine == "arm64" and int(release.partition(".")[0]) < 14
