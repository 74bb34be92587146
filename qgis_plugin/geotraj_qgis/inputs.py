"""Handing the worker a layer exactly as the user sees it."""

from __future__ import annotations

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
from qgis.PyQt.QtCore import Qt

from .child import Cancelled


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
        self.table = _table(layer) if self.file else None
        self.is_as_saved = bool(self.table) and _is_whole(self.value) and _is_as_saved(layer)

    def hand_over(self, folder: Path, context: Any, feedback: Any) -> dict[str, Any]:
        """Where the worker finds it: the layer's own GeoPackage, or else a copy in `folder`."""
        crs = None if self.crs.isValid() or self.shape == Qgis.WkbType.NoGeometry else "none"
        if crs:
            feedback.pushWarning("The layer has no CRS, so distances are in its own units.")
        if self.is_as_saved:
            return {
                "path": str(self.file),
                "layer": self.table,
                "crs": crs,
                "key": self.fields[0].name(),
            }
        copy = folder / f"{self.name.lower()}.gpkg"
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
        or any(uri.get(part) for part in ("geometryType", "vsiPrefix", "openOptions"))
        or layer.fields().names() != saved.fields().names()
        or layer.crs() != saved.crs()
    )
