"""What the two scheduling scripts take and check alike."""

from pathlib import Path
from typing import Any

import click

from mcpbench.config.addresses import refuse_credentials
from mcpbench.config.file import absolute, read_config
from mcpbench.config.load import parse

_OPTIONS = (
    click.argument("config", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option("--out", required=True, help="Each run gets a folder of its own in here."),
    click.option("--scheduler", help="A running Dask scheduler. Without it, each run starts a local cluster."),
    click.option("--cron", default="0 2 * * *", show_default=True, help="In UTC."),
    click.option("--retries", default=2, show_default=True, help="After a fault of the cluster or the storage."),
    click.option("--retry-delay", "retry_delay_seconds", default=60.0, show_default=True, help="In seconds."),
)


def schedule_options(command: Any) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def flow_parameters(config: Path, out: str, **others: object) -> dict[str, object]:
    """Each run reads the config from this same path, so an edit needs no new deployment."""
    from prefect.settings import get_current_settings  # once mcpbench.flows has turned its telemetry off

    try:
        parse(read_config(config))
        refuse_credentials(out)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if not get_current_settings().api.url:
        raise click.UsageError("A schedule needs a Prefect server. Start one, and set PREFECT_API_URL to its address.")
    # A worker runs in a temporary folder. Links are not followed, since Kubernetes swaps a ConfigMap's.
    here = Path.cwd()
    return {"config": absolute(str(config), here), "out": absolute(out, here), **others}
