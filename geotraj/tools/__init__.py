"""Each tool, declared once for the command line and for QGIS.

`model`, `options` and `catalogue` declare; `running` and `calls` run a tool; `worker` and `jobs` do
so for QGIS. QGIS imports the first three under another package name and perhaps in Python 3.9, so
they use only the standard library and relative imports.
"""
