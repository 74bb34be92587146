"""Set up, the demo and the I/O tests on a Windows Python under wine: ``make wine``.

The Python is conda-forge's, laid out as OSGeo4W lays out its own, and the packages are PyPI's
Windows wheels. QGIS's classes are stubbed. It needs wine and micromamba.
"""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from qgis_plugin.build import PROJECT, build

SHARED_DLLS = ("sqlite3.dll", "libssl-3-x64.dll", "libcrypto-3-x64.dll")
SITECUSTOMIZE = 'import os\nos.add_dll_directory(os.path.join(os.environ["OSGEO4W_ROOT"], "bin"))\n'
NATIVE_DLLS = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,vcomp140=n,b;mscoree,mshtml="
ONLY_ON_WINDOWS = ("colorama", "tzdata")
"""pip reads environment markers for the machine that it runs on."""
NOT_EXCEL = "not (workbook or sheet or xlsx)"
"""python-calamine needs bcryptprimitives.dll, which wine 8 lacks."""
FOR_TESTS = ("pytest", "hypothesis", "openpyxl")


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


def osgeo4w(root):
    """The folder of OSGeo4W's Python, made on first use."""
    python = root / "apps" / "Python312"
    if not (root / "bin").exists():
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", python]
        create += ["--platform", "win-64", "--channel", "conda-forge", "python=3.12"]
        subprocess.run(create, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"}, check=True)
        (python / "Lib" / "site-packages" / "sitecustomize.py").write_text(SITECUSTOMIZE)
        (python / "DLLs" / "_wmi.pyd").unlink()  # It crashes wine 8, and Python does without.
        (root / "bin").mkdir()
        for name in SHARED_DLLS:
            (python / "Library" / "bin" / name).rename(root / "bin" / name)
    return python


def main(folder, *pytest_options):
    folder = Path(folder).resolve()
    python, profile, wheels = osgeo4w(folder / "OSGeo4W"), folder / "profile", folder / "wheels"
    plugins = profile / "python" / "plugins"
    shutil.rmtree(profile, ignore_errors=True)
    with zipfile.ZipFile(build(folder, {})) as archive:
        archive.extractall(plugins)
    library = plugins / "geotraj_qgis" / "library"
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", wheels]
    download += ["--platform", "win_amd64", "--python-version", "3.12", "--only-binary", ":all:"]
    download += ["-r", library / "requirements.txt", *ONLY_ON_WINDOWS, *FOR_TESTS]
    subprocess.run(download, check=True)

    environment = {name: os.environ[name] for name in ("PATH", "HOME")} | {
        "LANG": "C.UTF-8",
        "WINEPREFIX": str(folder / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": NATIVE_DLLS,
        "OSGEO4W_ROOT": windows(folder / "OSGeo4W"),
    }

    def wine(*command):
        """Its output goes through a pipe: wine gives Python no handle for a file."""
        print("\n$ wine", *command, flush=True)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *command], env=environment, cwd=library, **pipes) as process:
            shutil.copyfileobj(process.stdout, sys.stdout.buffer, 1)
        if process.returncode:
            sys.exit(process.returncode)

    offline = ["--no-index", "--find-links", windows(wheels)]
    private = profile / "geotraj" / "environment" / "Scripts" / "python.exe"
    wine("winecfg", "-v", "win10")
    script = Path(__file__).with_name("set_up.py")
    wine(python / "python.exe", windows(script), windows(profile), *offline)
    wine(private, "-m", "geotraj", "demo", "-o", windows(profile / "demo" / "routes.gpkg"))
    wine(private, "-m", "pip", "install", "--quiet", *offline, *FOR_TESTS)
    shutil.copytree(PROJECT / "tests", library / "tests")  # Beside the compiled kernels.
    shutil.copy(PROJECT / "pyproject.toml", library)
    wine(private, "-m", "pytest", "-q", "tests/io", "-k", NOT_EXCEL, *pytest_options)


if __name__ == "__main__":
    main(*sys.argv[1:])
