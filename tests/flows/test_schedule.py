"""A real Prefect server and worker start scheduled runs on a separate Dask cluster, with storage on S3."""

import json
import signal
import sys
import time
from pathlib import Path

import httpx

from tests.support import tables
from tests.support.estimators import logged
from tests.support.processes import ROOT, S3, DaskCluster, free_port, listening, until

PREFECT = ("-m", "prefect")


def test_a_schedule_from_deployment_to_artifact(processes, tmp_path):
    port = free_port()
    env = {
        "PREFECT_HOME": str(tmp_path / "home"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
    }
    serve = (*PREFECT, "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui")
    server = processes.python(*serve, env=env)
    s3 = S3(processes)
    s3.fs.pipe_file("lake/table.parquet", tables.table().to_parquet())
    cluster = DaskCluster(processes, env=s3.env)
    cluster.add_worker("only")
    until(lambda: listening(port), "the Prefect server")
    api = httpx.Client(base_url=env["PREFECT_API_URL"], timeout=60, trust_env=False, headers={"Connection": "close"})
    pool = ("--pool", "mcpbench", "--type", "process", "--install-policy", "never", "--limit", 1)
    worker = processes.python(*PREFECT, "worker", "start", *pool, env=env | s3.env)
    until(lambda: api.get("/work_pools/mcpbench").is_success, "the work pool")

    log, config = tmp_path / "log", tmp_path / "nightly.yaml"
    settings = tables.config("s3://lake/table.parquet", algorithms=tables.slow(log), gate={"champion": "good"})
    config.write_text(json.dumps(settings))
    options = ("--out", "s3://lake/nightly", "--scheduler", cluster.address, "--cron", "* * * * *", "--retry-delay", 1)
    registering = processes.python(ROOT / "flows" / "nightly.py", config, *options, env=env)
    assert registering.wait() == 0, registering.output
    deployment = api.get("/deployments/name/mcpbench/nightly").json()["id"]

    def post(path, body=None):
        """A server on SQLite answers 503 while its database is busy, and expects the client to ask again."""
        for _ in range(30):
            if (response := api.post(path, json=body)).status_code != 503:
                break
            time.sleep(1)
        return response.raise_for_status().json()

    def ended(count):
        wanted = {
            "flow_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
            "sort": "START_TIME_ASC",
        }
        runs = post("/flow_runs/filter", wanted)
        return runs if len(runs) >= count else None

    def logs(run):
        found = post("/logs/filter", {"logs": {"flow_run_id": {"any_": [run["id"]]}}})
        return "\n".join(entry["message"] for entry in found)

    # The first run is the cron's own. The Prefect server and the Dask scheduler both die partway, and are restarted.
    until(lambda: "submitted to infrastructure" in worker.output, "the cron to fire")
    post(f"/deployments/{deployment}/pause_deployment")  # before the next minute's run is queued
    until(lambda: len(logged(log)) >= 10, f"the scheduled run's fits; see {worker.log}", 240)
    server.end()
    cluster.scheduler.signal(signal.SIGKILL)
    processes.python(*serve, env=env)
    cluster.restart()
    cluster.add_worker("again")
    until(lambda: listening(port), "the restarted Prefect server")
    (first,) = until(lambda: ended(1), "the first run")
    assert (first["state_type"], first["auto_scheduled"]) == ("COMPLETED", True), worker.output
    assert first["state"]["state_details"]["deployment_concurrency_lease_id"] is None  # a restart would have lost it
    assert len([fit for fit in logged(log) if fit["shape"][1] > 3]) <= 26 + 3  # the reserved score, and two cut short

    # The schedule goes on: the same worker starts another run. Its storage is wrong, which is retried, to no avail.
    config.write_text(json.dumps(tables.config("s3://lake/table.parquet")))
    (tmp_path / "file").touch()
    wrong = {"parameters": {"out": str(tmp_path / "file"), "retries": 1}, "idempotency_key": "wrong"}
    post(f"/deployments/{deployment}/create_flow_run", wrong)
    refused = until(lambda: ended(2), "the run after the restart")[1]
    assert (refused["state_type"], "The storage failed" in refused["state"]["message"]) == ("FAILED", True)
    until(lambda: "Retrying" in logs(refused), "the retry's log")

    # The last has a champion that loses, and is served from one process, with no worker.
    worker.end()
    config.write_text(json.dumps(settings | {"algorithms": tables.slow(log, 0), "gate": {"champion": "poor"}}))
    never = ("--cron", "0 0 29 2 *")
    processes.python(ROOT / "flows" / "serve.py", config, *options, *never, env=env | s3.env)
    served = until(lambda: api.get("/deployments/name/mcpbench/served").json().get("id"), "the served deployment")
    post(f"/deployments/{served}/create_flow_run", {"idempotency_key": "second"})
    second = until(lambda: ended(3), "the served run")[2]
    assert second["state_type"] == "FAILED"
    assert "gate is not passed" in second["state"]["message"] and "allows for 30 runs" in second["state"]["message"]
    assert (second["run_count"], "Retrying" in logs(second)) == (1, False)

    kept = (tmp_path / "home" / "storage").iterdir()  # Prefect's records of the exceptions, which are no pickles
    assert [json.loads(path.read_text()).keys() for path in kept] == [{"__exc_type__", "message"}] * 2

    folders = sorted(s3.fs.ls("lake/nightly"), key=lambda folder: not folder.endswith(first["id"][-8:]))
    assert [folder[-8:] for folder in folders] == [first["id"][-8:], second["id"][-8:]]
    assert folders[0].rpartition("/")[2] in s3.fs.cat_file(f"{folders[1]}/report.html").decode()
    artifacts = post("/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [first["id"]]}}})
    assert [a["data"] for a in artifacts if a["type"] == "markdown"] == [
        s3.fs.cat_file(f"{folders[0]}/report.md").decode()
    ]
    assert max(a["data"] for a in artifacts if a["type"] == "progress") == 100
    history = processes.python("-m", "mcpbench", "history", "s3://lake/nightly", env=s3.env)
    assert history.wait() == 0
    assert "still good" in history.output


def test_a_schedule_with_no_server_is_refused(processes, data, tmp_path):
    (tmp_path / "c.yaml").write_text(json.dumps(tables.config(data)))
    serving = processes.python(ROOT / "flows" / "serve.py", tmp_path / "c.yaml", "--out", tmp_path)
    assert (serving.wait(), "PREFECT_API_URL" in serving.output) == (2, True)
