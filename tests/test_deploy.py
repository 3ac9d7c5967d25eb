"""What can be checked of the recipes without a container engine, a Kubernetes cluster or SLURM."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from sqlalchemy import make_url

from mcpbench.config.file import read_config
from mcpbench.config.load import parse
from tests.support.postgres import connect, postgres_server
from tests.support.processes import ROOT, tool

DEPLOY = ROOT / "deploy"


def output(*command, **env):
    return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | env).stdout


def test_compose_publishes_on_loopback_builds_once_and_passes_temporary_credentials():
    command = (tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    services = json.loads(output(*command, POSTGRES_PASSWORD="example", AWS_SESSION_TOKEN="for-an-hour"))["services"]
    assert set(services) == {"postgres", "prefect-server", "prefect-worker", "dask-scheduler", "dask-worker"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert [name for name, service in services.items() if "build" in service] == ["prefect-server"]
    for name in ("prefect-worker", "dask-scheduler", "dask-worker"):
        assert (services[name]["image"], services[name]["pull_policy"]) == (
            services["prefect-server"]["image"],
            "never",
        )
    for name in ("prefect-worker", "dask-worker"):
        assert services[name]["environment"]["AWS_SESSION_TOKEN"] == "for-an-hour"


@pytest.mark.slow
def test_prefect_reaches_its_database_whatever_the_password(tmp_path):
    """Prefect connects with the variables that compose gives it. Only the host and the port are the test's own."""
    password = "p@ss/w:rd%40#${x} ?"
    command = (tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    services = json.loads(output(*command, POSTGRES_PASSWORD=password))["services"]
    database, server = (
        {name: value.replace("$$", "$") for name, value in services[service]["environment"].items()}  # as it is printed
        for service in ("postgres", "prefect-server")
    )
    assert database["POSTGRES_PASSWORD"] == password
    url = make_url(server["PREFECT_SERVER_DATABASE_CONNECTION_URL"])
    assert url.host == "postgres"
    script = (
        "import asyncio\n"
        "from prefect.server.database import provide_database_interface\n"
        "async def main():\n"
        "    async with (await provide_database_interface().engine()).connect() as connection:\n"
        "        print((await connection.exec_driver_sql('select current_user')).scalar())\n"
        "asyncio.run(main())"
    )
    with postgres_server() as address, connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(f"create user {database['POSTGRES_USER']} password '{password}'")
        cursor.execute(f"create database {database['POSTGRES_USER']}")
        local = url.set(host="127.0.0.1", port=make_url(address).port).render_as_string(hide_password=False)
        server |= {"PREFECT_SERVER_DATABASE_CONNECTION_URL": local, "PREFECT_HOME": str(tmp_path)}
        assert output(sys.executable, "-c", script, **server).split() == ["prefect"]


def test_the_image_installs_every_booster_and_source():
    recipe = (DEPLOY / "Dockerfile").read_text()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    installed = set(re.search(r'"\.\[(.*)\]" xgboost-cpu', recipe)[1].split(","))
    assert installed == extras.keys() - {"test", "lint", "gcs", "xgboost"}
    assert re.search(r"apt-get install .*libgomp1", recipe)


def test_kubernetes_pods_are_not_root_and_their_commands_parse():
    from distributed.cli import dask_scheduler, dask_worker

    objects = list(YAML(typ="safe").load_all(output(tool("kustomize"), "build", DEPLOY / "kubernetes")))
    containers = [one["spec"]["template"]["spec"]["containers"][0] for one in objects if one["kind"] == "Deployment"]
    assert [container["securityContext"]["runAsNonRoot"] for container in containers] == [True] * 3
    parsers = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}
    for _, name, *arguments in (c["command"] for c in containers if c["command"][0] == "dask"):
        assert not parsers.pop(name).make_context(name, arguments).params["preload_argv"]  # where unknown flags land
    assert not parsers


def test_the_image_copies_what_exists_and_is_not_root():
    lines = [
        shlex.split(line.rstrip("\\"))
        for line in (DEPLOY / "Dockerfile").read_text().splitlines()
        if line[:1].isupper()
    ]
    copied = {source for line in lines if line[0] == "COPY" for source in line[1:-1]}
    assert all((ROOT / source).exists() for source in copied)
    assert {f"!{source}" for source in copied} <= set((ROOT / ".dockerignore").read_text().split())
    assert [line[1] for line in lines if line[0] == "USER"] == ["10001"]


def test_the_slurm_recipe_writes_a_job_script_of_one_thread_workers():
    script = output(
        sys.executable, DEPLOY / "slurm" / "launch.py", "c.yaml", "--out", "o", "--queue", "q", "--print-script"
    )
    assert "#SBATCH -p q" in script
    assert "--nthreads 1" in script
    assert "--nworkers 8" in script


@pytest.mark.parametrize(
    "path", [*sorted((ROOT / "conf").glob("*.yaml")), DEPLOY / "kubernetes" / "benchmark.yaml"], ids=lambda p: p.name
)
def test_example_configs_are_valid(path):
    from mcpbench.commands.run.job import provisional_roster

    config = parse(read_config(path))
    assert len(provisional_roster(config)) >= 2
    assert config.data.path.startswith("s3://") or Path(config.data.path).exists()
