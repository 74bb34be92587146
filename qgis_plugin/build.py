"""Build dist/geotraj_qgis-VERSION.zip: the plugin with the library's source inside.

The QGIS plugin repository wants an email address and public URLs; give them as options.
"""

import argparse
import configparser
import io
import re
import tomllib
import zipfile
from pathlib import Path

NAME = "geotraj_qgis"
PLUGIN = Path(__file__).resolve().parent / NAME
PROJECT = PLUGIN.parent.parent
CONTACTS = ("author", "email", "homepage", "repository", "tracker")


def build(folder: Path, contacts: dict[str, str]) -> Path:
    """Write the zip into `folder`. The same sources give the same bytes."""
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"]
    source = (PROJECT / "geotraj" / "core" / "version.py").read_text("utf-8")
    version = re.findall(r'__version__ = "(.+)"', source)[0]
    files = {
        **_contents(PLUGIN, ""),
        **_contents(PROJECT / "geotraj", "library/geotraj/"),
        "library/requirements.txt": "\n".join([*requirements, ""]).encode(),
        "LICENSE": (PROJECT / "LICENSE").read_bytes(),
        "metadata.txt": _metadata(version, requirements, contacts).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{NAME}-{version}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(f"{NAME}/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def _contents(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        prefix + path.as_posix(): (folder / path).read_bytes()
        for path in paths
        if not any(part == "__pycache__" or part.startswith(".") for part in path.parts)
    }


def _metadata(version: str, requirements: list[str], contacts: dict[str, str]) -> str:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.optionxform = str  # type: ignore[assignment, method-assign]
    metadata.read(PLUGIN / "metadata.txt", "utf-8")
    packages = ", ".join(re.split(r"[^\w-]", requirement)[0] for requirement in requirements)
    general = metadata["general"]
    general.update(contacts, version=version, about=general["about"].format(packages=packages))
    text = io.StringIO()
    metadata.write(text, space_around_delimiters=False)
    return text.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=PROJECT / "dist", help="default: dist")
    for contact in CONTACTS:
        parser.add_argument(f"--{contact}")
    given = vars(parser.parse_args())
    print(build(given["folder"], {name: given[name] for name in CONTACTS if given[name]}))


if __name__ == "__main__":
    main()
