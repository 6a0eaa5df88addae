"""Machine code that is stored by one process and linked by the next without Numba."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from pipelines import compiling

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere Numba loads its own cache.")
VALUES = np.arange(12, dtype=np.int16).reshape(3, 4)


@pytest.fixture
def picked(tmp_path, monkeypatch):
    """Runs a loop as a new process would, from a file with this factor in it."""

    def run(row, factor=2, values=VALUES):
        source = tmp_path / "loops.py"
        source.write_text(f"def pick(values, row):\n    return {factor} * values[row, 1]\n")
        monkeypatch.setattr(compiling, "_compiled", {})
        monkeypatch.setattr(compiling, "_interpreted_seconds", 0)
        return compiling.run(runpy.run_path(str(source))["pick"], values, row, seconds=1)

    return run


def test_stored_code_needs_no_numba_and_still_checks_bounds(picked, monkeypatch):
    assert picked(2) == 18
    monkeypatch.setitem(sys.modules, "numba", None)
    assert picked(1) == 10
    with pytest.raises(IndexError):
        picked(3)
    with pytest.raises(TypeError):
        picked(0, values=VALUES[:, ::2])


def test_outdated_or_damaged_code_is_made_again(picked, tmp_path):
    assert (picked(1), picked(1, factor=3)) == (10, 15)
    (file,) = Path(tmp_path).glob("__pycache__/*.o")
    file.write_bytes(file.read_bytes()[:100])
    assert picked(1, factor=3) == 15
