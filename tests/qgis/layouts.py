"""Mocks, on Linux, of the Pythons that Set up meets on Windows and macOS.

Each sees this environment's packages as if pip had installed them, so nothing is downloaded.
"""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

LIBRARY = Path("lib", f"python3.{sys.version_info.minor}")

# As on Windows, _sqlite3 loads only after the folder of its DLL has been added.
_NEEDS_DLL_FOLDER = """
import os
added = []
os.add_dll_directory = added.append
class Loader:
    def find_spec(name, *_):
        if name == "_sqlite3" and {folder!r} not in added:
            raise ImportError("DLL load failed while importing _sqlite3")
sys.meta_path.insert(0, Loader)
"""


def python_at(prefix, at_start="", has_packages=True):
    """A working Python with a prefix of its own, which runs `at_start` before `site`."""
    real = Path(sysconfig.get_path("stdlib"))
    (prefix / "bin").mkdir(parents=True)
    (prefix / LIBRARY).mkdir(parents=True)
    for entry in real.iterdir():
        if entry.name not in ("encodings", "ensurepip", "site-packages", "sitecustomize.py"):
            (prefix / LIBRARY / entry.name).symlink_to(entry)
    shutil.copytree(real / "encodings", prefix / LIBRARY / "encodings")
    borrowed = sysconfig.get_path("purelib")
    if not has_packages:
        borrowed = str(prefix / "pip only")
        Path(borrowed).mkdir()
        Path(borrowed, "pip").symlink_to(Path(sysconfig.get_path("purelib"), "pip"))
    with (prefix / LIBRARY / "encodings" / "__init__.py").open("a") as start:
        start.write(f"\nsys.path.append({borrowed!r})\n{at_start}")
    (prefix / LIBRARY / "ensurepip.py").touch()  # pip is borrowed too.
    return Path(shutil.copy(Path(sys.executable).resolve(), prefix / "bin" / "python3"))


def osgeo4w(root):
    """QGIS's Python as the Windows installer lays it out; gives its prefix."""
    prefix, folder = root / "apps" / "Python3", str(root / "bin")
    python_at(prefix, _NEEDS_DLL_FOLDER.format(folder=folder))
    (root / "bin").mkdir()
    return prefix


def qgis_app(bundle):
    """QGIS's Python as the macOS bundle has it, a wrapper that leaves a mark; gives its prefix."""
    prefix = bundle / "Contents" / "MacOS"
    real = python_at(bundle / "Contents" / "Frameworks")
    prefix.mkdir()
    wrapper = f'touch "{bundle}/was run"\nPYTHONHOME="{real.parent.parent}" exec "{real}" "$@"'
    script(prefix / "python", wrapper)
    return prefix


def script(path, text):
    path.write_text(f"#!{shutil.which('sh')}\nPATH={os.defpath}\n{text}\n")
    path.chmod(0o755)
    return path
