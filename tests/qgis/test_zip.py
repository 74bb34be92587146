"""The zip against the plugin repository's rules. No QGIS is needed."""

import ast
import configparser
import sys
import zipfile

import pytest

import geotraj as gt
from qgis_plugin.build import build


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = build(tmp_path_factory.mktemp("dist"), {"email": "someone@example.org"})
    assert path.name == f"geotraj_qgis-{gt.__version__}.zip"
    assert path.stat().st_size < 25e6
    with zipfile.ZipFile(path) as archive:
        yield {name: archive.read(name) for name in archive.namelist()}


def test_it_holds_one_folder_of_text_with_the_library_and_the_licence(archive):
    assert all(name.startswith("geotraj_qgis/") for name in archive)
    assert {"geotraj_qgis/LICENSE", "geotraj_qgis/library/geotraj/__init__.py"} <= set(archive)
    assert not [name for name, content in archive.items() if b"\0" in content or "/." in name]


def test_metadata(archive):
    metadata = configparser.ConfigParser()
    metadata.read_string(archive["geotraj_qgis/metadata.txt"].decode())
    general = metadata["general"]
    assert general["version"] == gt.__version__
    assert general["hasProcessingProvider"] == "yes"
    assert general["qgisMaximumVersion"] == "4.99"
    assert general["email"] == "someone@example.org"
    assert "geopandas" in general["about"]
    assert "numba" in general["about"]


def test_what_runs_in_qgis_needs_only_qgis_and_python_3_9(archive):
    declarations = ("defaults.py", "tools/model.py", "tools/options.py")
    allowed = {*sys.stdlib_module_names, "qgis", "processing"}
    for name, content in archive.items():
        if (
            name.endswith(declarations)
            or "/catalogue/" in name
            or (name.endswith(".py") and "/library/" not in name)
        ):
            body = ast.parse(content, feature_version=(3, 9)).body
            modules = [a.name for node in body if isinstance(node, ast.Import) for a in node.names]
            modules += [n.module for n in body if isinstance(n, ast.ImportFrom) and not n.level]
            assert {module.partition(".")[0] for module in modules} <= allowed, name
