"""The same work on Dask: partitions go through the functions that one machine uses."""

from importlib.util import find_spec

from geotraj.core.errors import GeotrajError

if not all(map(find_spec, ("dask", "distributed", "dask_geopandas"))):
    raise GeotrajError('Dask is not installed in full; add it with pip install "geotraj[dask]".')
