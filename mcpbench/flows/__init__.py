"""The Prefect flow, `benchmark`. This package is the only importer of Prefect."""

import os
from typing import Any

# Prefect reads these as it is imported. They turn off its telemetry, and keep its server on loopback.
SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_API_HOST": "127.0.0.1",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
}
for _name, _value in SETTINGS.items():
    os.environ.setdefault(_name, _value)

__all__ = ["benchmark"]


def __getattr__(name: str) -> Any:
    if name != "benchmark":
        raise AttributeError(f"module 'mcpbench.flows' has no attribute {name!r}")
    from mcpbench.flows.flow import benchmark  # loaded on first use, since the embedded server needs none of it

    return benchmark
