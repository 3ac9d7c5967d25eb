"""What can be checked of the recipes without a container engine, a Kubernetes cluster or SLURM."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from mcpbench.config.file import read_config
from mcpbench.config.load import parse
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
    from mcpbench.pipeline.job import provisional_roster

    config = parse(read_config(path))
    assert len(provisional_roster(config)) >= 2
    assert config.data.path.startswith("s3://") or Path(config.data.path).exists()
