"""Processing parameters from tool declarations, and their values back."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterDateTime,
    QgsProcessingParameterDistance,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameters,
    QgsProcessingParameterString,
    QgsVariantUtils,
)
from qgis.PyQt.QtCore import Qt

from .declared import DAYFIRST, Extra, Holds, Kind, Layer, Option, Tool

_Type = Qgis.ProcessingSourceType
_LAYER_TYPES = {
    Holds.POINTS: [_Type.VectorPoint],
    Holds.FIXES: [_Type.VectorPoint],
    Holds.LINES: [_Type.VectorLine],
    Holds.TRACKS: [_Type.VectorPoint, _Type.VectorLine],
    Holds.POLYGONS: [_Type.VectorPolygon],
    Holds.MOVEMENT: [_Type.VectorPoint, _Type.VectorLine],
    Holds.SHAPES: [_Type.VectorLine, _Type.VectorPolygon],
    Holds.ROWS: [_Type.Vector],
    Holds.TABLE: [_Type.Vector],
}


def input_name(tool: Tool, layer: Layer) -> str:
    """The name in capitals, unless an output or an option has that."""
    taken = {output_name(tool, output) for output in tool.outputs}
    taken |= {option.name.upper() for option in options_of(tool)}
    return f"INPUT_{layer.name.upper()}" if layer.name.upper() in taken else layer.name.upper()


def output_name(tool: Tool, layer: Layer) -> str:
    return layer.name.upper() if len(tool.outputs) > 1 else "OUTPUT"


def options_of(tool: Tool) -> tuple[Option, ...]:
    """The tool's own and, where times may be text, the one reading option that QGIS needs."""
    own = tuple(option for option in tool.options if option.kind is not Kind.BOX)
    return (*own, DAYFIRST) if tool.takes_fixes else own


def parameters_of(tool: Tool) -> list[Any]:
    """In the order of the dialog."""
    return [
        *(_source(tool, layer) for layer in tool.inputs if layer.required),
        *(described(_option(option), option.help, option.advanced) for option in options_of(tool)),
        *(_source(tool, layer) for layer in tool.inputs if not layer.required),
        *(_sink(tool, layer) for layer in tool.outputs),
        *(_file(extra) for extra in tool.extras),
    ]


def described(parameter: Any, help: str, advanced: bool = False) -> Any:
    parameter.setHelp(help)
    if advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return parameter


def value_of(option: Option, parameter: Any, parameters: dict[str, Any], context: Any) -> Any:
    """The option's value for the library; None if it is not set."""
    text = QgsProcessingParameters.parameterAsString(parameter, parameters, context)
    if option.kind is Kind.NUMERIC_COLUMNS:
        return QgsProcessingParameters.parameterAsStrings(parameter, parameters, context) or None
    if QgsVariantUtils.isNull(text) or not text:
        return None
    if option.kind is Kind.TIME:
        moment = QgsProcessingParameters.parameterAsDateTime(parameter, parameters, context)
        return moment.toString(Qt.DateFormat.ISODate) or text
    if option.kind is Kind.COUNT:
        return QgsProcessingParameters.parameterAsInt(parameter, parameters, context)
    if option.kind in (Kind.DISTANCE, Kind.NUMBER):
        return QgsProcessingParameters.parameterAsDouble(parameter, parameters, context)
    return text


def _source(tool: Tool, layer: Layer) -> Any:
    name, types = input_name(tool, layer), _LAYER_TYPES[layer.holds]
    source = QgsProcessingParameterFeatureSource(name, layer.label, types, None, not layer.required)
    return described(source, layer.help, advanced=layer.name == "places")


def _sink(tool: Tool, layer: Layer) -> Any:
    name, optional = output_name(tool, layer), len(tool.outputs) > 1
    holds = tool.inputs[0].holds if layer.holds is Holds.ROWS else layer.holds
    by_default = not layer.minor and layer.switch != "off"
    sink = QgsProcessingParameterFeatureSink(
        name, layer.label, _LAYER_TYPES[holds][0], None, optional, by_default
    )
    return described(sink, layer.help)


def _file(extra: Extra) -> Any:
    files = ";;".join(f"{suffix[1:].upper()} files (*{suffix})" for suffix in extra.suffixes)
    shown_in_viewer = ".html" in extra.suffixes
    file = QgsProcessingParameterFileDestination(
        extra.name.upper(), extra.label, files, None, True, shown_in_viewer
    )
    return described(file, extra.help)


def _option(option: Option) -> Any:
    name, kind = option.name.upper(), option.kind
    label = f"{option.label} ({option.unit})" if option.unit else option.label
    common = {"defaultValue": option.default, "optional": option.default is None}
    if kind is Kind.DISTANCE:  # Tied to no layer, or it would be in degrees for GPS data.
        distance = QgsProcessingParameterDistance(name, label, minValue=0, **common)
        distance.setDefaultUnit(Qgis.DistanceUnit.Meters)
        return distance
    if kind is Kind.NUMBER:
        number = Qgis.ProcessingNumberParameterType.Double
        return QgsProcessingParameterNumber(name, label, number, minValue=0, **common)
    if kind is Kind.COUNT:
        return QgsProcessingParameterNumber(name, label, minValue=1, **common)
    if kind is Kind.TIME:
        return QgsProcessingParameterDateTime(name, label, **common)
    if kind is Kind.CHOICE:
        choices = list(option.choices)
        return QgsProcessingParameterEnum(name, label, choices, usesStaticStrings=True, **common)
    if kind in (Kind.COLUMN, Kind.NUMERIC_COLUMNS):
        field = QgsProcessingParameterField(name, label, parentLayerParameterName="INPUT", **common)
        if kind is Kind.NUMERIC_COLUMNS:
            field.setDataType(Qgis.ProcessingFieldParameterDataType.Numeric)
            field.setAllowMultiple(True)
        return field
    return QgsProcessingParameterString(name, label, **common)
