"""Set up in a running QGIS that is made to see the layouts of Windows and macOS."""

import shutil
import subprocess

import psutil
import pytest

from tests.qgis import layouts


@pytest.fixture
def set_up(desktop, profile, tmp_path):
    """Runs Set up with nothing on the PATH, as in both systems' QGIS."""

    def run(system, prefix, options="--isolated --no-index", warm=False, **host):
        variables = {"PATH": str(tmp_path / "nothing"), "GEOTRAJ_PYTHON": "", **host.pop("env", {})}
        return desktop.set_up_on(system, prefix, variables, options, warm, **host)

    yield run
    shutil.rmtree(profile.folder / "geotraj", ignore_errors=True)


def base_of(run):
    command = [run["results"]["INTERPRETER"], "-c", "import sys, sqlite3; print(sys.base_prefix)"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_osgeo4w_finds_its_dlls_and_then_nothing_is_left_to_compile(set_up, desktop, tmp_path):
    root = tmp_path / "Program Files" / "QGIS ü"
    prefix = layouts.osgeo4w(root)
    bare = subprocess.run([prefix / "bin" / "python3", "-c", "import sqlite3"], capture_output=True)
    assert b"DLL load failed" in bare.stderr
    run = set_up("win32", prefix, warm=True, env={"OSGEO4W_ROOT": str(root)})
    assert run["ok"], run["log"]
    assert base_of(run) == str(prefix)
    assert desktop.open_window(run["results"]["INTERPRETER"])["tasks"] == []


def test_on_windows_other_pythons_are_found_in_the_registry(set_up, tmp_path):
    folder = layouts.python_at(tmp_path / "Python313").parent
    (folder / "python3").rename(folder / "python.exe")
    (tmp_path / "python.exe").touch(0o755)  # It cannot be started.
    registry = {"3.13": folder, "3.14": tmp_path, "3.15": None}
    run = set_up("win32", tmp_path / "QGIS with no Python", registry=registry)
    assert run["ok"], run["log"]
    assert base_of(run) == str(folder.parent)


def test_on_macos_the_bundle_is_skipped_and_each_other_python_tried(set_up, tmp_path):
    bundle = tmp_path / "QGIS.app"
    folders = [
        layouts.python_at(tmp_path / "no wheels", has_packages=False).parent,
        layouts.python_at(tmp_path / "hardened", "sys.modules['geopandas'] = None").parent,
        layouts.python_at(tmp_path / "good").parent,
    ]
    run = set_up("darwin", layouts.qgis_app(bundle), mac_folders=folders)
    assert run["ok"], run["log"]
    assert base_of(run) == str(tmp_path / "good")
    assert not (bundle / "was run").exists()
    assert run["log"].count("will not do") == 2


def test_on_macos_with_only_the_bundle_it_says_what_to_install(set_up, tmp_path):
    (error,) = set_up("darwin", layouts.qgis_app(tmp_path / "QGIS.app"))["errors"]
    assert "python.org or Homebrew" in error


@pytest.mark.parametrize(
    ("release", "printed", "advice"),
    [
        ("13.6", "", "needs macOS 14"),
        ("14.1", "", "is not published for it"),
        ("13.6", "WARNING: Retrying after connection broken by NewConnectionError", "go online"),
    ],
)
def test_a_missing_wheel_is_told_from_a_missing_network(set_up, tmp_path, release, printed, advice):
    printed += "\nERROR: No matching distribution found for pyproj>=3.7"
    python = layouts.python_at(tmp_path / "python", has_packages=False)
    (pip := tmp_path / "python" / "pip only" / "pip").unlink()
    pip.with_suffix(".py").write_text(f"raise SystemExit({printed!r})")
    run = set_up("darwin", tmp_path, "", mac_folders=[python.parent], mac_release=release)
    (error,) = run["errors"]
    assert advice in error
    assert ("go online" in error) == (advice == "go online")


def test_any_other_python_is_warmed_once_in_the_background(desktop, profile, tmp_path):
    python = layouts.script(tmp_path / "python", "exec sleep 60")
    assert desktop.open_window(python, wait=False)["tasks"] == ["Compiling geotraj"]
    assert not psutil.Process(desktop.process.pid).children()
    layouts.script(python, "read job")
    assert desktop.open_window(python)["tasks"] == ["Compiling geotraj"]
    assert desktop.open_window(python)["tasks"] == []
    (profile.plugin / "library" / "requirements.txt").touch()  # As after an upgrade.
    assert desktop.open_window(python)["tasks"] == ["Compiling geotraj"]
