from scintra.system.jit import kernel
from scintra.thinning.kernels import draw_small


def test_kernels_are_cached_and_still_work_with_nowhere_to_cache_them():
    assert draw_small.stats.cache_path
    uncached = kernel(eval("lambda x: x + 1"))
    assert (uncached(1), uncached.stats.cache_path) == (2, None)
