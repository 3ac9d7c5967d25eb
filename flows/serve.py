"""Run the benchmark on a cron schedule from this one process, with a Prefect server but no work pool.

python flows/serve.py conf/paper-blocked.yaml --out runs/nightly
"""

from typing import Any

import click
from options import flow_parameters, schedule_options

from mcpbench.flows import benchmark

# After mcpbench.flows, which turns Prefect's telemetry off before it loads.
from prefect.types.entrypoint import EntrypointType  # isort: skip


@click.command(help=__doc__.splitlines()[0])
@schedule_options
def main(cron: str, **given: Any) -> None:
    parameters = flow_parameters(**given)
    benchmark.serve("served", cron=cron, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH, limit=1)


if __name__ == "__main__":
    main()
