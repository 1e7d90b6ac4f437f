import os
import resource
import subprocess
import sys

import pytest
from numba.core.caching import _CacheLocator

from levtprobe.compiling import compiled
from tests.conftest import ROOT

KERNEL = """
from constants import FACTOR
from levtprobe.compiling import compiled

@compiled
def scale(x):
    return FACTOR * x

print(scale(21), len(scale.stats.cache_hits))
"""


@pytest.fixture
def run_kernel(write, tmp_path):
    """Run a kernel in a new process. Return its result, and whether its code came from the cache."""
    write("constants.py", ["FACTOR = 2"])
    script = write("kernel.py", [KERNEL])

    def run(preexec_fn=None, **variables):
        environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        output = subprocess.check_output([sys.executable, "-B", script], env=environment, preexec_fn=preexec_fn)
        result, hit_count = map(int, output.split())
        return result, hit_count == 1

    return run


def test_editing_an_imported_file_invalidates_the_cache(run_kernel, write):
    assert run_kernel() == (42, False)
    assert run_kernel() == (42, True)
    write("constants.py", ["FACTOR = 3"])
    assert run_kernel() == (63, False)


@pytest.mark.parametrize("kept_bytes", [0, 1000])
def test_a_truncated_cache_file_is_replaced(run_kernel, tmp_path, kept_bytes):
    run_kernel()
    [path] = tmp_path.glob("cache/*/*")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    assert run_kernel() == (42, False)
    assert run_kernel() == (42, True)


def test_a_kernel_runs_when_the_quota_is_full(run_kernel, tmp_path):
    assert run_kernel(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))) == (42, False)
    assert list(tmp_path.glob("cache/*/*")) == []


def test_each_processor_has_its_own_cache_file(run_kernel, tmp_path):
    run_kernel()
    [first_path] = tmp_path.glob("cache/*/*")
    first_path.unlink()  # The second node now sees the cache as it would if both had started at once.
    assert run_kernel(NUMBA_CPU_NAME="generic") == (42, False)
    [second_path] = tmp_path.glob("cache/*/*")
    assert second_path != first_path


def test_a_kernel_runs_where_no_cache_directory_is_writable(monkeypatch):
    def raise_permission_error(locator):
        raise PermissionError

    def double_value(x):
        return 2 * x

    monkeypatch.setattr(_CacheLocator, "ensure_cache_path", raise_permission_error)
    kernel = compiled(double_value)
    assert kernel(21) == 42
    assert kernel.signatures
    assert kernel.stats.cache_path is None
