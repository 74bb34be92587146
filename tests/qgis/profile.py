"""A clean QGIS profile with the built zip in it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from qgis_plugin.build import PROJECT, build

NO_QGIS = "no QGIS: set GEOTRAJ_QGIS to its folder (with bin/qgis_process), or put that on the PATH"
SETTINGS = """
[PythonPlugins]
geotraj_qgis=true
processing=true
[fonts]
downloadMissingFonts=false
"""


def find_qgis():
    """The folder that QGIS is installed in, or None."""
    folder = os.environ.get("GEOTRAJ_QGIS")
    program = shutil.which("qgis_process", path=Path(folder, "bin") if folder else None)
    return Path(program).resolve().parent.parent if program else None


class Profile:
    def __init__(self, qgis, folder, python=sys.executable):
        self.qgis, self.folder = qgis, folder / "profiles" / "default"
        self.plugin = self.folder / "python" / "plugins" / "geotraj_qgis"
        with zipfile.ZipFile(build(folder, {})) as archive:
            archive.extractall(self.plugin.parent)
        (self.folder / "QGIS").mkdir()
        for version in 3, 4:
            settings = self.folder / "QGIS" / f"QGIS{version}.ini"
            settings.write_text(SETTINGS)
        share = qgis / "share"
        self.environment = {
            **os.environ,
            "PATH": os.pathsep.join([str(qgis / "bin"), os.environ["PATH"]]),
            "PYTHONPATH": f"{share}/qgis/python{os.pathsep}{share}/qgis/python/plugins",
            "PROJ_DATA": str(share / "proj"),
            "GDAL_DATA": str(share / "gdal"),
            "QGIS_PREFIX_PATH": str(qgis),
            "QGIS_CUSTOM_CONFIG_PATH": str(folder),
            "PYTHONDONTWRITEBYTECODE": "",
            "TZ": "Asia/Kolkata",  # So that a time shifted to or from UTC shows.
            "QT_QPA_PLATFORM": "offscreen",
            "GEOTRAJ_PYTHON": python,
        }

    def borrow_kernels(self):
        """Copy the checkout's compiled kernels, which spares compiling them again."""
        sources = shutil.ignore_patterns("*.py", "*.pyc", "*.tmp*")
        library = self.plugin / "library" / "geotraj"
        shutil.copytree(PROJECT / "geotraj", library, ignore=sources, dirs_exist_ok=True)

    def command(self, algorithm, **parameters):
        values = [f"--{name}={value}" for name, value in parameters.items()]
        return [str(self.qgis / "bin" / "qgis_process"), "run", str(algorithm), *values]

    def process(self, algorithm, environment=None, **parameters):
        """A whole run of qgis_process."""
        return subprocess.run(
            self.command(algorithm, **parameters),
            env=self.environment | (environment or {}),
            capture_output=True,
            text=True,
            timeout=900,
        )


class Desktop:
    """A running QGIS application. Each function of inside.py is a method of this."""

    def __init__(self, profile):
        script = Path(__file__).with_name("inside.py")
        self.process = subprocess.Popen(
            [profile.qgis / "bin" / "python3", "-c", script.read_text(), profile.folder],
            env=profile.environment,
            cwd=profile.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, function):
        def call(*arguments, **keywords):
            print(json.dumps([function, arguments, keywords], default=str), file=self.process.stdin)
            self.process.stdin.flush()
            reply = json.loads(self.process.stdout.readline() or '{"failure": "QGIS crashed"}')
            if "failure" in reply:
                raise RuntimeError(reply["failure"])
            return reply["value"]

        return call

    def close(self):
        self.process.communicate(timeout=60)
