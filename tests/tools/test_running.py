"""Running a tool on inputs that are open already."""

import gc
import weakref

import pytest

import geotraj as gt
from geotraj.io.fixes import Fixes
from geotraj.tools import running
from geotraj.tools.catalogue import TOOLS


@pytest.mark.parametrize(("extras", "are_held"), [([], False), (["report"], True)])
def test_fixes_are_let_go_before_mining_unless_a_report_needs_them(monkeypatch, extras, are_held):
    def mine(request, **options):
        gc.collect()
        return coordinates() is not None

    inputs = {"input": Fixes.of(gt.datasets.ferries(days=1))}
    coordinates = weakref.ref(inputs["input"].xy)
    monkeypatch.setitem(running.CALLS, "routes", mine)
    assert running.run(TOOLS["routes"], inputs, {}, extras) is are_held
