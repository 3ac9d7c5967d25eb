"""A small cache of loaded rows in each worker, since every algorithm asks for the same ones in turn."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

from mcpbench.partition.store.load import LARGE_CELLS, Rows

_CACHED_CELLS = 2 * LARGE_CELLS
_cache: OrderedDict[Hashable, Rows] = OrderedDict()


def cached(key: Hashable, load: Callable[[], Rows]) -> Rows:
    """Load rows through the cache. Each caller gets a copy, since an estimator may write to its input."""
    rows = _cache.pop(key, None) or load()
    if rows.X.size > LARGE_CELLS:
        _cache.clear()
        return rows
    _cache[key] = rows
    while sum(kept.X.size for kept in _cache.values()) > _CACHED_CELLS or len(_cache) > 16:
        _cache.popitem(last=False)
    return rows.copy()
