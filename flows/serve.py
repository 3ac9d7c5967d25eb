"""Run the benchmark on a cron schedule from this one process, with a Prefect server but no work pool.

python flows/serve.py conf/paper-blocked.yaml --out runs/nightly
"""

from pathlib import Path

import click

from mcpbench.config.file import absolute
from mcpbench.flows import benchmark

# After mcpbench.flows, which turns Prefect's telemetry off before it loads.
from prefect.types.entrypoint import EntrypointType  # isort: skip


@click.command(help=__doc__.splitlines()[0])
@click.argument("config", type=click.Path(exists=True, dir_okay=False))
@click.option("--out", default="runs/nightly", show_default=True, help="Each run gets a folder of its own in here.")
@click.option("--cron", default="0 2 * * *", show_default=True, help="In UTC.")
def main(config: str, out: str, cron: str) -> None:
    parameters = {"config": absolute(config, Path.cwd()), "out": absolute(out, Path.cwd()), "retries": 2}
    benchmark.serve("served", cron=cron, parameters=parameters, entrypoint_type=EntrypointType.MODULE_PATH, limit=1)


if __name__ == "__main__":
    main()
