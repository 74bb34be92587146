"""Runs in the Windows Python: the plugin's Set up, with QGIS's classes stubbed."""

import sys
from pathlib import Path
from unittest.mock import MagicMock


class Feedback:
    """Prints what the log would show."""

    def isCanceled(self):
        return False

    def progress(self):
        return 0

    def __getattr__(self, method):
        is_text = method.startswith("push") or method.endswith("Text")
        return lambda *values: print(values[-1], flush=True) if is_text else None


class Algorithm:
    def parameterAsString(self, parameters, name, context):
        return parameters.get(name, "")

    parameterAsFile = parameterAsString


def stub_qgis(profile):
    core = MagicMock(QgsProcessingAlgorithm=Algorithm, QgsTask=object)
    core.QgsProcessingException = type("QgsProcessingException", (Exception,), {})
    core.QgsProcessingMultiStepFeedback = lambda steps, feedback: feedback
    core.QgsApplication.qgisSettingsDirPath.return_value = profile
    core.QgsProcessingUtils.tempFolder.return_value = profile
    core.QgsSettings().value.return_value = ""
    for name in "qgis", "qgis.PyQt", "qgis.PyQt.QtCore", "qgis.PyQt.QtGui":
        sys.modules[name] = MagicMock()
    sys.modules["qgis.core"] = core


def check_the_registry_is_searched(profile):
    import winreg

    from geotraj_qgis import pythons

    (python := Path(profile, "python.exe")).touch()
    key = r"Software\Python\PythonCore\3.13\InstallPath"
    winreg.SetValue(winreg.HKEY_CURRENT_USER, key, winreg.REG_SZ, profile)
    assert [Path(path) for path in pythons.candidates()][:2] == [Path(sys.executable), python]


def main(profile, *pip_options):
    stub_qgis(profile)
    sys.path.insert(0, f"{profile}/python/plugins")
    from geotraj_qgis import environment, set_up

    check_the_registry_is_searched(profile)
    quoted = " ".join(f'"{option}"' for option in pip_options)
    set_up.SetUp().processAlgorithm({"PIP_OPTIONS": quoted}, None, Feedback())
    assert environment.is_set_up()


if __name__ == "__main__":
    main(*sys.argv[1:])
