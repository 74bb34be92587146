"""Which Python the library runs in."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsSettings

from .declared import LIBRARY

SETTING = "GEOTRAJ_PYTHON"
"""The name of both the provider's setting and the environment variable."""
REQUIREMENTS = LIBRARY / "requirements.txt"
SET_UP = "run Processing Toolbox > geotraj > Set up (geotraj:setup)"


def folder() -> Path:
    """The private environment. It lies outside the plugin's folder, so an upgrade keeps it."""
    return Path(QgsApplication.qgisSettingsDirPath()) / "geotraj" / "environment"


def private_python() -> Path:
    return folder() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def receipt() -> Path:
    """A copy of the requirements, which Set up writes as its last step."""
    return folder() / "installed.txt"


def is_set_up() -> bool:
    return (
        private_python().exists()
        and receipt().exists()
        and receipt().read_bytes() == REQUIREMENTS.read_bytes()
    )


def named_python() -> str:
    """The interpreter that the user has chosen, if any."""
    setting = QgsSettings().value(f"Processing/Configuration/{SETTING}", "", type=str)
    return setting or os.environ.get(SETTING, "")


def problem() -> str:
    """Why no algorithm can run yet, or nothing."""
    if named := named_python():
        if shutil.which(named):
            return ""
        return (
            f"There is no Python at {named}; correct or clear it in Settings > Options > "
            f"Processing > Providers > geotraj, or in the variable {SETTING}."
        )
    return "" if is_set_up() else f"geotraj is not set up yet; {SET_UP} once."


def python() -> str:
    if reason := problem():
        raise QgsProcessingException(reason)
    found = shutil.which(named_python())
    return str(Path(found).absolute() if found else private_python())
