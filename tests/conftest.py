import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data, which is not part of the project."""
    folder = os.environ.get("GEOTRAJ_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GEOTRAJ_DATA does not name the folder of public data")
    return Path(folder)
