"""Handing the worker a layer exactly as the user sees it."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProviderRegistry,
)
from qgis.PyQt.QtCore import Qt, QUrl, QUrlQuery

from .child import Cancelled

_PLAIN_CSV = {"type", "xField", "yField", "crs", "encoding", "maxFields", "detectTypes"}
_PLAIN_CSV |= {"spatialIndex", "subsetIndex", "watchFile"}
"""The settings of a delimited text layer that leave its rows and positions as the file has them."""


def file_of(layer: Any) -> Path | None:
    """The file that a layer is read from, if it has one."""
    path = _uri(layer).get("path")
    return Path(path).resolve() if path else None


class Input:
    """A feature source. Make it on the main thread, where layers may be asked about."""

    def __init__(self, algorithm: Any, name: str, parameters: dict[str, Any], context: Any) -> None:
        self.name, self.value = name, parameters.get(name)
        source = algorithm.parameterAsSource(parameters, name, context)
        if source is None:
            raise QgsProcessingException(algorithm.invalidSourceError(parameters, name))
        self.fields, self.shape, self.crs = source.fields(), source.wkbType(), source.sourceCrs()
        whole = self.value
        if isinstance(whole, QgsProcessingFeatureSourceDefinition):
            whole = whole.source
        layer = algorithm.parameterAsVectorLayer({name: whole}, name, context)
        self.file = file_of(layer) if layer is not None else None
        self.title = self.file.name if self.file else source.sourceName()
        self.copy_name = re.sub(r"\W", "_", source.sourceName())[:40] + "_copy"  # The log shows it.
        self.table = _table(layer) if self.file else None
        self.is_as_saved = bool(self.file) and _is_whole(self.value) and _is_as_saved(layer)
        self.as_csv = _as_csv(layer, self.file) if self.file and self.is_as_saved else None

    def hand_over(
        self, folder: Path, only_fixes: bool, context: Any, feedback: Any
    ) -> dict[str, Any]:
        """Where the worker finds it: the layer's own file, or else a copy in `folder`.

        With `only_fixes` its rows do not come back, so their types need not be QGIS's.
        """
        crs = None if self.crs.isValid() or self.shape == Qgis.WkbType.NoGeometry else "none"
        if crs:
            feedback.pushWarning("The layer has no CRS, so distances are in its own units.")
        if self.as_csv and only_fixes:
            crs = crs or self.crs.toWkt(Qgis.CrsWktVariant.Preferred)
            return {"path": str(self.file), "layer": None, "crs": crs, **self.as_csv}
        if self.is_as_saved and self.table:
            return {
                "path": str(self.file),
                "layer": self.table,
                "crs": crs,
                "key": self.fields[0].name(),
            }
        (folder / self.name).mkdir()
        copy = folder / self.name / f"{self.copy_name}.gpkg"
        self._save(copy, context, feedback)
        return {"path": str(copy), "layer": None, "crs": crs}

    def _save(self, path: Path, context: Any, feedback: Any) -> None:
        # An id column of its own lets a field named fid hold anything, repeated values too.
        options = "FID=geotraj_row;GEOMETRY_NAME=geotraj_shape;SPATIAL_INDEX=NO"
        saving = QgsApplication.processingRegistry().createAlgorithmById("native:savefeatures")
        quiet = QgsProcessingFeedback(False)
        feedback.canceled.connect(quiet.cancel, Qt.ConnectionType.DirectConnection)
        quiet.progressChanged.connect(lambda percent: feedback.setProgress(percent / 5))
        arguments = {"INPUT": self.value, "OUTPUT": str(path), "LAYER_OPTIONS": options}
        arguments["LAYER_NAME"] = "features"
        saving.run(arguments, context, quiet, {}, False)
        if feedback.isCanceled():
            raise Cancelled


def _uri(layer: Any) -> dict[str, Any]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())


def _table(layer: Any) -> str | None:
    """The layer's name in its GeoPackage; None for other formats."""
    if layer.providerType() != "ogr" or layer.storageType() != "GPKG":
        return None
    if name := _uri(layer).get("layerName"):
        return name
    found = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(layer.source())
    return found[0].name() if len(found) == 1 else None


def _as_csv(layer: Any, file: Path) -> dict[str, str] | None:
    """How to read a layer of points from a plain CSV, which QGIS is slow to copy; else None."""
    if layer.providerType() != "delimitedtext" or file.suffix.lower() != ".csv":
        return None
    query = QUrlQuery(QUrl.fromEncoded(layer.source().encode()))
    settings = dict(query.queryItems(QUrl.ComponentFormattingOption.FullyDecoded))
    is_utf_8 = settings.get("encoding", "UTF-8").upper() == "UTF-8"
    if not (is_utf_8 and {"xField", "yField"} <= set(settings) <= _PLAIN_CSV):
        return None
    with file.open(encoding="utf-8-sig", errors="replace", newline="") as text:
        header = next(csv.reader([text.readline(csv.field_size_limit())]), [])
    if settings.get("type", "csv") != "csv" or header != layer.fields().names():
        return None
    return {"x": settings["xField"], "y": settings["yField"]}


def _is_whole(value: Any) -> bool:
    if not isinstance(value, QgsProcessingFeatureSourceDefinition):
        return True
    return not (value.selectedFeaturesOnly or value.featureLimit >= 0 or value.filterExpression)


def _is_as_saved(layer: Any) -> bool:
    """No filter, edit, joined or virtual field, or assigned CRS sets it apart from its file."""
    saved, uri = layer.dataProvider(), _uri(layer)
    return not (
        layer.isEditable()
        or layer.subsetString()
        or any(uri.get(part) for part in ("geometryType", "vsiPrefix"))
        or (layer.providerType() == "ogr" and uri.get("openOptions"))
        or layer.fields().names() != saved.fields().names()
        or layer.crs() != saved.crs()
    )
