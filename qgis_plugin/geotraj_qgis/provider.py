"""The "geotraj" entry of the Processing Toolbox."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithm import ToolAlgorithm
from .base import ICON
from .declared import TOOLS
from .environment import SETTING
from .set_up import SetUp


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "geotraj"

    def name(self) -> str:
        return "geotraj"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def load(self) -> bool:
        label = "Python to run geotraj in (empty: the one made by Set up)"
        setting = Setting(self.name(), SETTING, label, "", valuetype=Setting.FILE)
        setting.read()
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(setting)
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING)

    def loadAlgorithms(self) -> None:
        for tool in TOOLS.values():
            self.addAlgorithm(ToolAlgorithm(tool))
        self.addAlgorithm(SetUp())
