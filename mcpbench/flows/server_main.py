"""The embedded server's process: `prefect server start`, which ends when the driver does."""

import runpy
import sys

from mcpbench.execution.child_process import die_with_parent

if __name__ == "__main__":
    die_with_parent()
    sys.argv[1:] = ["server", "start", "--host", "127.0.0.1", "--port", sys.argv[1], "--no-ui", "--analytics-off"]
    runpy.run_module("prefect", run_name="__main__")
