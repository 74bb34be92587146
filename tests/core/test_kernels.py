import importlib.util
import sys

import pytest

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
