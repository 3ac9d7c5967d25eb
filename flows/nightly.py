"""Register a cron deployment of the benchmark, for a Prefect process worker to start.

prefect worker start --pool mcpbench --type process --install-policy never
python flows/nightly.py conf/nightly.yaml --out s3://lake/mcpbench/churn --scheduler tcp://dask-scheduler:8786
"""

from pathlib import Path

import click

from mcpbench.config.file import absolute, read_config
from mcpbench.config.load import parse
from mcpbench.config.model import refuse_credentials
from mcpbench.errors import InputError
from mcpbench.flows import benchmark

# After mcpbench.flows, which turns Prefect's telemetry off before it loads.
from prefect.types.entrypoint import EntrypointType  # isort: skip


@click.command(help=__doc__.splitlines()[0])
@click.argument("config", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, help="Each run gets a folder of its own in here.")
@click.option("--scheduler", help="A running Dask scheduler. Without it, each run starts a local cluster.")
@click.option("--cron", default="0 2 * * *", show_default=True, help="In UTC.")
@click.option("--pool", default="mcpbench", show_default=True, help="The work pool; starting its worker creates it.")
@click.option("--name", default="nightly", show_default=True)
@click.option("--retries", default=2, show_default=True, help="After a fault of the cluster or the storage.")
@click.option("--retry-delay", "retry_delay_seconds", default=60.0, show_default=True, help="In seconds.")
def main(config: Path, out: str, cron: str, pool: str, name: str, **parameters: object) -> None:
    try:
        parse(read_config(config))
        refuse_credentials(out)
    except (InputError, ValueError) as error:
        raise click.UsageError(str(error)) from None
    # A worker runs in a temporary folder. Links are not followed, since Kubernetes swaps a ConfigMap's.
    here = Path.cwd()
    deployment = benchmark.to_deployment(
        name=name,
        cron=cron,
        work_pool_name=pool,
        # The worker reads the config from this same path at each run, so an edit needs no new deployment.
        parameters={"config": absolute(str(config), here), "out": absolute(out, here), **parameters},
        entrypoint_type=EntrypointType.MODULE_PATH,  # mcpbench is installed, so there is no code to pull
        concurrency_limit=1,
    )
    deployment.apply()
    click.echo(f"Registered mcpbench/{name} on the pool {pool!r}, with the schedule {cron!r}.")


if __name__ == "__main__":
    main()
