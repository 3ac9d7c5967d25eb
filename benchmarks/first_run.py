"""`make demo` in a new clone, with no caches, against the same in another revision.

python benchmarks/first_run.py REVISION [PAIRS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent


def seconds_for_demo(revision: str) -> float:
    """Time the install and the demo. A new home folder has no downloads, Prefect database or font cache."""
    with tempfile.TemporaryDirectory() as home:
        clone = f"{home}/clone"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", revision], cwd=clone, check=True)
        environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": f"{home}/.cache", "PYTHONPATH": ""}
        start = time.perf_counter()
        subprocess.run(["make", "demo"], cwd=clone, env=environment, capture_output=True, check=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 2):
        ours, other = map(seconds_for_demo, ("HEAD", sys.argv[1]))
        print(f"{ours:.0f} s against {other:.0f} s: {ours / other:.2f}x", flush=True)
