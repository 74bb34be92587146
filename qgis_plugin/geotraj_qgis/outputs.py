"""Bringing a layer that the worker wrote to where the user asked for it."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

from qgis.core import (
    Qgis,
    QgsDataSourceUri,
    QgsExpression,
    QgsExpressionContext,
    QgsFeatureSink,
    QgsFields,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsRemappingProxyFeatureSink,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType

from .child import Cancelled
from .declared import Holds, Layer
from .inputs import Input, file_of

BATCH = 10_000
"""Features copied between two looks at the Cancel button."""
_NO_PLAIN_FILE = re.compile(r"\w{2,}:|/vsi")  # memory:, ogr:, postgres: and the like; not C:
_Type = QMetaType.Type
_AS_TEXT = {
    _Type.QTime: "to_time",
    **dict.fromkeys([_Type.QStringList, _Type.QVariantList, _Type.QVariantMap], "from_json"),
}
"""Field types that reach the worker as text, and the QGIS function that reads that text."""
_SHAPES = {
    Holds.POINTS: Qgis.WkbType.Point,
    Holds.LINES: Qgis.WkbType.LineString,
    Holds.POLYGONS: Qgis.WkbType.MultiPolygon,
    Holds.TABLE: Qgis.WkbType.NoGeometry,
}


def destination(value: Any, context: Any) -> str:
    """An output parameter's value as text; empty if the output is skipped."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    return str(value or "")


class Output:
    """A feature sink. Make it on the main thread, where the project may be asked about.

    The worker writes a GeoPackage. Where one is wanted, that file is simply moved into place,
    unless the file there is in use or has other layers, which are then kept.
    """

    def __init__(self, layer: Layer, name: str, values: dict[str, Any], context: Any) -> None:
        self.layer, self.name, self.value = layer, name, values[name]
        target = destination(self.value, context)
        self.file = _file(target)
        is_file = self.file is not None
        self.is_geopackage = is_file and target.lower().endswith(".gpkg") and _is_plain(self.value)
        places = [_file(destination(value, context)) for value in values.values()]
        shared = self.file is not None and places.count(self.file) > 1
        if self.file and not self.file.parent.is_dir():
            raise QgsProcessingException(f"There is no folder {self.file.parent}; make it first.")
        if self.file and shared and not self.is_geopackage:
            raise QgsProcessingException(f"Two outputs go to {target}; give each its own file.")
        self.table = self.file.stem if self.file and not shared else layer.name
        self.is_shared = shared and self.is_geopackage
        self.may_replace = not shared and self.is_geopackage and self._is_free(context.project())

    def spare(self, source: Input) -> None:
        """Refuse to write over an input."""
        is_beside = (
            self.is_geopackage and source.table and source.table.lower() != self.table.lower()
        )
        if self.file and self.file == source.file and not is_beside:
            raise QgsProcessingException(f"{self.file} is an input; choose another output file.")
        self.may_replace &= self.file != source.file

    def for_worker(self, folder: Path) -> dict[str, Any]:
        """Where the worker writes the layer, and the file that it first checks can take it."""
        return {
            "path": str(self.staged(folder)),
            "layer": self.table,
            "target": str(self.file) if self.file else None,
            "is_shared": self.is_shared,
        }

    def staged(self, folder: Path) -> Path:
        return folder / f"{self.layer.name}_out.gpkg"

    def deliver(
        self, algorithm: Any, source: Input, folder: Path, context: Any, feedback: Any
    ) -> str:
        """Move or copy the worker's file, and return the layer's id."""
        written = QgsVectorLayer(str(self.staged(folder)), self.table, "ogr")
        shape = self._shape(written, source)
        is_final = shape == written.wkbType() and not any(
            _restored(field, source) for field in written.fields()
        )
        if self.file and self.may_replace and is_final:
            del written  # Closes the file.
            _publish(self.staged(folder), self.file)
            return algorithm.parameterAsOutputLayer({self.name: self.value}, self.name, context)
        # The id column is not fid where a field of that name has repeated values.
        options = [f"FID={written.fields()[0].name()}"] if self.is_geopackage else []
        fields, values = _fields(written, source), {self.name: self._sink(written, options)}
        sink, layer_id = algorithm.parameterAsSink(
            values, self.name, context, fields, shape, source.crs, layerOptions=options
        )
        if sink is None:
            raise QgsProcessingException(algorithm.invalidSinkError(values, self.name))
        _copy(written, sink, fields, shape, feedback)
        return layer_id

    def _shape(self, written: Any, source: Input) -> Any:
        """A file with no rows, or with single and multiple parts, does not tell its type."""
        if self.layer.holds is Holds.ROWS:
            return QgsWkbTypes.dropM(source.shape)
        is_told = written.wkbType() not in (Qgis.WkbType.Unknown, Qgis.WkbType.NoGeometry)
        return written.wkbType() if is_told else _SHAPES[self.layer.holds]

    def _is_free(self, project: Any) -> bool:
        if self.file is None or not self.file.exists():
            return True
        in_project = project and self.file in map(file_of, project.mapLayers().values())
        if in_project or Path(f"{self.file}-wal").exists():
            return False
        tables = QgsProviderRegistry.instance().querySublayers(str(self.file))
        return all(table.name() == self.table for table in tables)

    def _sink(self, written: Any, options: list[str]) -> Any:
        """For a GeoPackage that must stay, one table of it: QGIS would replace a bare file."""
        if self.may_replace or not self.is_geopackage:
            return self.value
        uri = QgsDataSourceUri()
        uri.setDatabase(str(self.file))
        uri.setDataSource("", self.table, "geom" if written.isSpatial() else "")
        value = QgsProcessingOutputLayerDefinition(self.value)
        value.sink = QgsProperty.fromValue(f"ogr:{uri.uri()}")
        value.createOptions = {**value.createOptions, "layerOptions": options}
        return value


def _file(target: str) -> Path | None:
    """The file that a destination names, however it is spelt; None if it is no plain file."""
    is_file = Path(target).suffix != "" and not _NO_PLAIN_FILE.match(target)
    return Path(target).resolve() if is_file else None


def _is_plain(value: Any) -> bool:
    """Not set to append to a layer."""
    return not (isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping())


def _publish(staged: Path, target: Path) -> None:
    """Put a copy in place, whole or not at all.

    On Windows a moved file would keep the owner-only permissions of the temporary folder.
    """
    beside = target.with_name(f".{uuid4().hex}.part")
    try:
        shutil.copyfile(staged, beside)
        if target.exists():
            shutil.copymode(target, beside)
        beside.replace(target)
    finally:
        beside.unlink(missing_ok=True)


def _restored(field: Any, source: Input) -> Any:
    """The source's own field, if its type is one that travels as text."""
    position = source.fields.indexOf(field.name())
    was_flattened = position >= 0 and source.fields[position].type() in _AS_TEXT
    return source.fields[position] if was_flattened and field.type() == _Type.QString else None


def _fields(written: Any, source: Input) -> Any:
    """The written fields; the first, the feature id, only if the source has such a field."""
    fields = QgsFields()
    for position, field in enumerate(written.fields()):
        if position or field.name() in source.fields.names():
            fields.append(_restored(field, source) or field)
    return fields


def _value_of(field: Any) -> Any:
    if parse := _AS_TEXT.get(field.type()):
        return QgsProperty.fromExpression(f"{parse}({QgsExpression.quotedColumnRef(field.name())})")
    return QgsProperty.fromField(field.name())


def _copy(written: Any, sink: Any, fields: Any, shape: Any, feedback: Any) -> None:
    """QGIS moves the features itself: a Python loop would take several times as long."""
    mapping = QgsRemappingSinkDefinition()
    mapping.setDestinationFields(fields)
    mapping.setDestinationWkbType(shape)
    mapping.setFieldMap({field.name(): _value_of(field) for field in fields})
    proxy = QgsRemappingProxyFeatureSink(mapping, sink)
    lookup = QgsExpressionContext()
    lookup.setFields(written.fields())
    proxy.setExpressionContext(lookup)
    key = QgsExpression.quotedColumnRef(written.fields()[0].name())
    first, went_well = next(written.getFeatures(), None), True
    while first is not None and went_well:
        if feedback.isCanceled():
            raise Cancelled
        end = first.id() + BATCH
        batch = written.getFeatures(f"{key} >= {first.id()} AND {key} < {end}")
        went_well = proxy.addFeatures(batch, QgsFeatureSink.Flag.FastInsert)
        first = next(written.getFeatures(f"{key} >= {end}"), None)
    if not (went_well and sink.flushBuffer()):
        raise QgsProcessingException(f"The output could not be written: {sink.lastError()}")
