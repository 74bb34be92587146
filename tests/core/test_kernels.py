import importlib.util
import sys
import threading
import time

import pytest

from geotraj.core.kernels import in_threads
from geotraj.core.progress import reporting

SOURCE = "from geotraj.core.kernels import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5])
def test_a_truncated_cache_file_compiles_again(tmp_path, monkeypatch, ending, kept):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    (source := tmp_path / "doubling.py").write_text(SOURCE)

    def was_cached():
        spec = importlib.util.spec_from_file_location("doubling", source)
        monkeypatch.setitem(sys.modules, "doubling", importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module := sys.modules["doubling"])
        assert module.twice(21) == 42
        return bool(module.twice.stats.cache_hits)

    assert not was_cached()
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert not was_cached()
    assert was_cached()


@pytest.mark.parametrize("threads", ["1", "3"])
def test_threads_keep_the_order_of_results_and_of_errors(monkeypatch, threads):
    monkeypatch.setenv("GEOTRAJ_THREADS", threads)
    nested = in_threads(lambda n: sum(in_threads(abs, range(n))), range(30))
    assert nested == [sum(range(n)) for n in range(30)]

    def fail(number):
        time.sleep(0.02 * (number == 0))
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        in_threads(fail, range(9))


@pytest.mark.parametrize("threads", ["1", "3"])
def test_progress_is_told_on_the_callers_thread_and_can_cancel(monkeypatch, threads):
    monkeypatch.setenv("GEOTRAJ_THREADS", threads)
    told, done = set(), []

    def cancel(fraction, step):
        told.add(threading.get_ident())
        if fraction > 0.02:
            raise KeyboardInterrupt

    with reporting(cancel), pytest.raises(KeyboardInterrupt):
        in_threads(lambda n: done.append(time.sleep(0.002)), range(500), "Waiting")
    assert told == {threading.get_ident()}
    assert len(done) < 250
