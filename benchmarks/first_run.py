"""A first `mcpbench demo`, with no compiled kernels, Prefect database or font cache, against a later one.

python benchmarks/first_run.py [PAIRS]
"""

import os
import sys
import tempfile

from measure import measure

CACHES = ("NUMBA_CACHE_DIR", "PREFECT_HOME", "XDG_CACHE_HOME", "MPLCONFIGDIR")

if __name__ == "__main__":
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update({name: f"{scratch}/{name}" for name in CACHES})
            first, later = (measure("-m", "mcpbench", "demo", "--out", f"{scratch}/{out}").seconds for out in "ab")
            print(f"First {first:.0f} s, later {later:.0f} s: {first / later:.2f}x", flush=True)
