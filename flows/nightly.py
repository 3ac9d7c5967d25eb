"""Register a cron deployment of the benchmark, for a Prefect process worker to start.

prefect worker start --pool mcpbench --type process --install-policy never --limit 1
python flows/nightly.py conf/nightly.yaml --out s3://lake/mcpbench/churn --scheduler tcp://dask-scheduler:8786
"""

from typing import Any

import click
from options import flow_parameters, schedule_options

from mcpbench.flows import benchmark

# After mcpbench.flows, which turns Prefect's telemetry off before it loads.
from prefect.types.entrypoint import EntrypointType  # isort: skip


@click.command(help=__doc__.splitlines()[0])
@schedule_options
@click.option("--pool", default="mcpbench", show_default=True, help="The work pool; starting its worker creates it.")
@click.option("--name", default="nightly", show_default=True)
def main(cron: str, pool: str, name: str, **given: Any) -> None:
    deployment = benchmark.to_deployment(
        name=name,
        cron=cron,
        work_pool_name=pool,
        parameters=flow_parameters(**given),
        entrypoint_type=EntrypointType.MODULE_PATH,  # mcpbench is installed, so there is no code to pull
        # A limit here is a lease in the server's memory, and a restart would cancel the run. The worker has the limit.
        concurrency_limit=None,
        job_variables={"env": {"PREFECT_CLIENT_MAX_RETRIES": "8"}},  # waits about 8 minutes for a server, not 1
    )
    deployment.apply()
    click.echo(f"Registered mcpbench/{name} on the pool {pool!r}, with the schedule {cron!r}.")


if __name__ == "__main__":
    main()
