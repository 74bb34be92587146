"""Runs in QGIS's own Python, which has no pytest: does what a user would, and says what it sees.

Each line of standard input names a function of this file; its value goes back as a line of JSON.
"""

import json
import os
import sys
import time
import traceback
from contextlib import ExitStack, nullcontext
from unittest.mock import MagicMock, patch

import qgis.utils
from qgis.core import (
    NULL,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsDateTimeRange,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsRectangle,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, QSize, Qt, QTime


def start(profile):
    from processing.core.Processing import Processing

    Processing.initialize()
    sys.path.insert(0, f"{profile}/python/plugins")
    qgis.utils.plugin_paths = [sys.path[0]]
    qgis.utils.updateAvailablePlugins()
    qgis.utils.loadPlugin("geotraj_qgis")
    qgis.utils.startProcessingPlugin("geotraj_qgis")


def loaded_modules():
    return list(sys.modules)


def algorithms():
    provider = QgsApplication.processingRegistry().providerById("geotraj")
    return {
        algorithm.name(): {
            "help": algorithm.shortHelpString(),
            "can_run": algorithm.canExecute(),
            "parameters": {p.name(): p.toVariantMap() for p in algorithm.parameterDefinitions()},
            "outputs": {output.name(): output.type() for output in algorithm.outputDefinitions()},
        }
        for algorithm in provider.algorithms()
    }


def name_python(path):
    QgsSettings().setValue("Processing/Configuration/GEOTRAJ_PYTHON", path)


def add_layer(uri, provider="ogr", rows=(), select="", subset="", crs="", delete="", virtual=""):
    """A layer in the project, by its id. `rows` are WKT followed by attribute values."""
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(uri, "layer", provider))
    for wkt, *values in rows:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature.setAttributes(values)
        layer.dataProvider().addFeature(feature)
    if subset:
        layer.setSubsetString(subset)
    if crs:
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
    if delete:
        layer.startEditing()
        layer.deleteFeatures([feature.id() for feature in layer.getFeatures(delete)])
    if virtual:
        layer.addExpressionField(virtual, QgsField("virtual", QMetaType.Type.Int))
    if select:
        layer.selectByExpression(select)
    return layer.id()


def describe(layer):
    """A layer's fields, rows and style. It is given by id, or by path."""
    if isinstance(layer, str):
        layer = QgsProject.instance().mapLayer(layer) or QgsVectorLayer(layer)
    features, renderer = list(layer.getFeatures()), layer.renderer()
    categories = renderer.categories() if hasattr(renderer, "categories") else []
    return {
        "crs": layer.crs().authid(),
        "shape": layer.geometryType().name,
        "types": {field.name(): QMetaType.typeName(field.type()) for field in layer.fields()},
        "columns": {name: [f[name] for f in features] for name in layer.fields().names()},
        "vertices": [f.geometry().constGet().nCoordinates() for f in features if f.hasGeometry()],
        "colours": {str(c.value()): c.symbol().color().name() for c in categories},
        "symbol": [part.layerType() for c in categories[:1] for part in c.symbol().symbolLayers()],
        "labelled": layer.labelsEnabled(),
        "is_timed": layer.temporalProperties().isActive(),
        "drawn": layer.isSpatial() and set(column_of_pixels([layer], 16, None)) != {"#ffffff"},
    }


def column_of_pixels(layers, size=100, x=50, extent=None, period=None):
    """The colours of a square map from top to bottom, in the column `x` or else in them all."""
    project, settings = QgsProject.instance(), QgsMapSettings()
    settings.setLayers([project.mapLayer(it) if isinstance(it, str) else it for it in layers])
    settings.setExtent(QgsRectangle(*extent) if extent else settings.fullExtent())
    settings.setOutputSize(QSize(size, size))
    settings.setOutputDpi(254)
    scope = QgsExpressionContextUtils.mapSettingsScope(settings)
    settings.setExpressionContext(QgsExpressionContext([scope]))
    if period:
        settings.setIsTemporal(True)
        moments = (QDateTime.fromString(text, Qt.DateFormat.ISODate) for text in period)
        settings.setTemporalRange(QgsDateTimeRange(*moments))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    image, columns = job.renderedImage(), range(size) if x is None else [x]
    return [image.pixelColor(column, y).name() for column in columns for y in range(size)]


def dress(layer, output):
    """Give a layer what it would get as the output of this name."""
    from geotraj_qgis import loading

    loading.Dresser(output).postProcessLayer(QgsProject.instance().mapLayer(layer), None, None)


class Feedback(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.errors, self.fractions = [], []
        self.progressChanged.connect(self.fractions.append, Qt.ConnectionType.DirectConnection)

    def reportError(self, error, fatalError=False):
        self.errors.append(error)
        super().reportError(error, fatalError)


def run(algorithm, parameters, load=(), selected=False, cancel_on=None):
    """Run as a background task, as the dialog does, and load the outputs named in `load`.

    With `cancel_on`, press Cancel once the log holds that text.
    """
    from processing.gui.Postprocessing import handleAlgorithmResults

    project, context, feedback = QgsProject.instance(), QgsProcessingContext(), Feedback()
    context.setProject(project)
    if algorithm.endswith(".model3"):
        path, algorithm = algorithm, QgsProcessingModelAlgorithm()
        algorithm.fromFile(path)
    else:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"geotraj:{algorithm}")
    if selected:
        parameters["INPUT"] = QgsProcessingFeatureSourceDefinition(parameters["INPUT"], True)
    for name in load:
        sink = parameters.get(name, "TEMPORARY_OUTPUT")
        parameters[name] = QgsProcessingOutputLayerDefinition(sink, project)
    ended, began = [], time.perf_counter()
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda ok, results: ended.extend([ok, results]))
    if task.isCanceled():  # It could not be prepared.
        ended.extend([False, {}])
    else:
        QgsApplication.taskManager().addTask(task)
    while not ended:
        QgsApplication.processEvents()
        time.sleep(0.01)
        if cancel_on and cancel_on in feedback.textLog():
            feedback.cancel()
    (ok, results), layers, seconds = ended, {}, time.perf_counter() - began
    if ok and not feedback.isCanceled():
        layers = {n: QgsProcessingUtils.mapLayerFromString(results[n], context) for n in load}
        handleAlgorithmResults(algorithm, context, feedback, parameters)
    return {
        "ok": ok,
        "seconds": seconds,
        "results": results,
        "layers": {name: {"id": layer.id(), **describe(layer)} for name, layer in layers.items()},
        "errors": feedback.errors,
        "log": feedback.textLog(),
        "progress": feedback.fractions,
        "cancelled": feedback.isCanceled(),
    }


def set_up_on(
    system, prefix, variables, options, warm, registry=(), mac_folders=(), mac_release=""
):
    """Run Set up as on another system. `registry` has each Python's folder by its version."""

    def install_path(versions, key):
        if folder := registry[key.partition("\\")[0]]:
            return folder
        raise FileNotFoundError

    winreg = MagicMock(QueryValue=install_path, OpenKey=lambda hive, key: nullcontext())
    winreg.QueryInfoKey.return_value = [len(registry)]
    winreg.EnumKey = lambda versions, number: list(registry)[number]
    replaced = {
        "geotraj_qgis.pythons.SYSTEM": system,
        "geotraj_qgis.pythons.MAC_FOLDERS": mac_folders,
        "sys.prefix": prefix,
        "sys.executable": f"{prefix}/qgis-bin",
        "platform.mac_ver": lambda: (mac_release, (), "arm64" if mac_release else ""),
    }
    if not warm:
        replaced["geotraj_qgis.warming.warm_up"] = lambda python, feedback: None
    sys.modules["winreg"] = winreg
    with ExitStack() as stack:
        stack.callback(sys.modules.pop, "winreg")
        stack.enter_context(patch.dict(os.environ, variables))
        for name, value in replaced.items():
            stack.enter_context(patch(name, value))
        return run("setup", {"PIP_OPTIONS": options})


def open_dialog(algorithm):
    """What QGIS asks of an algorithm as it opens its dialog."""
    made = QgsApplication.processingRegistry().createAlgorithmById(f"geotraj:{algorithm}")
    return made.createCustomParametersWidget(None)


def open_window(python, wait=True):
    """Start the plugin as the desktop does, and unload it; say what ran in the background."""
    from geotraj_qgis.plugin import Plugin

    plugin, tasks = Plugin(MagicMock()), QgsApplication.taskManager()
    with patch.dict(os.environ, GEOTRAJ_PYTHON=python), patch.object(plugin, "initProcessing"):
        plugin.initGui()
    started = [task.description() for task in tasks.activeTasks()]
    if not wait:
        plugin.unload()
    while tasks.countActiveTasks():
        QgsApplication.processEvents()
        time.sleep(0.01)
    plugin.unload()
    return {"tasks": started}


def plain(value):
    if isinstance(value, (QDate, QTime, QDateTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return None if value == NULL else str(value)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    application = QgsApplication([], True, sys.argv[1])
    application.initQgis()
    start(sys.argv[1])
    for line in sys.stdin:
        function, arguments, keywords = json.loads(line)
        try:
            reply = {"value": globals()[function](*arguments, **keywords)}
        except Exception:
            reply = {"failure": traceback.format_exc()}
        print(json.dumps(reply, default=plain), file=replies)
    os._exit(0)
