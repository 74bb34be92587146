"""The bundled library's tool declarations.

Giving this module the library's folder as its path makes them importable without running
``geotraj/__init__.py`` in QGIS, and whatever other geotraj is installed there.
"""

from pathlib import Path
from typing import TYPE_CHECKING

__all__ = [
    "DAYFIRST",
    "GROUPS",
    "MESSAGE_MARK",
    "PALETTE",
    "TOOLS",
    "Extra",
    "Holds",
    "Kind",
    "Layer",
    "Option",
    "Tool",
    "in_labels",
]

LIBRARY = Path(__file__).parent / "library"
__path__ = [str(LIBRARY / "geotraj")]

if TYPE_CHECKING:
    from geotraj.core.defaults import PALETTE
    from geotraj.tools.catalogue import GROUPS, TOOLS
    from geotraj.tools.model import MESSAGE_MARK, Extra, Holds, Kind, Layer, Option, Tool
    from geotraj.tools.options import DAYFIRST, in_labels
else:
    from .declared.core.defaults import PALETTE
    from .declared.tools.catalogue import GROUPS, TOOLS
    from .declared.tools.model import MESSAGE_MARK, Extra, Holds, Kind, Layer, Option, Tool
    from .declared.tools.options import DAYFIRST, in_labels
