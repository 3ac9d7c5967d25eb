"""Run a config on Dask workers that SLURM starts. Needs `pip install dask-jobqueue`.

The data, the run folder and this Python environment must be on storage that the compute nodes share.

python deploy/slurm/launch.py CONFIG --out /scratch/me/run --queue batch --jobs 10 --interface ib0
"""

import sys

import click
from dask_jobqueue import SLURMCluster

from mcpbench.cli import main as mcpbench


@click.command(help=__doc__.splitlines()[0])
@click.argument("config")
@click.option("--out", required=True)
@click.option("--queue", help="The partition.")
@click.option("--jobs", default=4, show_default=True)
@click.option("--cores", default=8, show_default=True, help="For each job; every core is a worker.")
@click.option("--memory", default="32GB", show_default=True, help="For each job.")
@click.option("--walltime", default="02:00:00", show_default=True)
@click.option("--interface", help="The private network that the nodes share, where the scheduler listens.")
@click.option("--print-script", is_flag=True, help="Print the job script and submit nothing.")
def main(config: str, out: str, jobs: int, interface: str | None, print_script: bool, **job: object) -> None:
    if not interface and not print_script:
        raise click.UsageError("Name the network with --interface: compute nodes cannot reach loopback.")
    listen = {"interface": interface} if interface else {"host": "127.0.0.1"}
    with SLURMCluster(
        **job,
        processes=job["cores"],
        interface=interface,
        scheduler_options={**listen, "dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        if print_script:
            click.echo(cluster.job_script())
            return
        cluster.scale(jobs=jobs)
        cluster.wait_for_workers(1)  # the queue may be long; later workers are checked as they join
        sys.argv[1:] = ["run", config, "--out", out, "--scheduler", cluster.scheduler_address, "--no-prefect"]
        mcpbench()


if __name__ == "__main__":
    main()
