"""Real servers and commands for tests. All listen on loopback, and each is ended by its own process id."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]


_given = set()


def free_port():
    """Return a port that stays free: it is below the system's own range, and each xdist worker has its own range."""
    first = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
    for port in random.SystemRandom().sample(range(first, first + 1000), 1000):
        if port not in _given:
            _given.add(port)
            with socket.socket() as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                return port
    raise OSError("no free port")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def tool(name):
    """Return the path of an outside program. CI installs them all, so there a missing one is a failure."""
    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


class Process:
    """A process in a folder of its own, with a mark in its environment that all its descendants inherit."""

    def __init__(self, command, folder, env=None, **options):
        self.mark = uuid.uuid4().hex
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / f"{self.mark}.log"
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TEST_MARK": self.mark} | (env or {})
        with self.log.open("w") as log:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                cwd=self.folder,
                env={name: value for name, value in environment.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    @property
    def output(self):
        return self.log.read_text()

    def wait(self, seconds=400):
        return self.popen.wait(seconds)

    def signal(self, number):
        """Signal its whole process group, as a terminal does."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def family(self):
        members = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark and process.status() != psutil.STATUS_ZOMBIE:
                    members.append(process)
        return members

    def leaves_nothing(self):
        # A dying process loses its environment, and so its mark, before it closes its files and frees their locks.
        return until(lambda: self.popen.poll() is not None and not self.family(), "its processes to end", 30)

    def end(self):
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        self.popen.kill()
        self.popen.wait()


class Processes:
    """The processes that one test started. `close` ends whatever is left of them."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.started = []

    def start(self, *command, env=None, cwd=None, **options):
        self.started.append(Process(command, cwd or self.folder / f"process-{len(self.started)}", env, **options))
        return self.started[-1]

    def python(self, *arguments, **options):
        return self.start(sys.executable, *arguments, **options)

    def run(self, config, *arguments, **options):
        """Start `mcpbench run` on a config given as a mapping."""
        path = self.folder / f"config-{len(self.started)}.yaml"
        path.write_text(json.dumps(config))
        return self.python("-m", "mcpbench", "run", path, *arguments, **options)

    def close(self):
        for process in reversed(self.started):
            process.end()


class DaskCluster:
    """`dask scheduler` and `dask worker`, each in a process of its own."""

    def __init__(self, processes, env=None, protocol="tcp"):
        self.processes = processes
        self.env = env or {}
        self.port = free_port()
        self.protocol = protocol
        self.address = f"{protocol}://127.0.0.1:{self.port}"
        self.restart()

    def restart(self):
        self.scheduler = self._dask("scheduler", "--port", self.port, "--protocol", self.protocol)
        until(lambda: "Scheduler at" in self.scheduler.output, "the scheduler")

    def _dask(self, *arguments, env=None):
        loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        return self.processes.python("-m", "dask", *arguments, *loopback, env=self.env | (env or {}))

    def add_worker(self, name, env=None, threads=1, memory="1GB"):
        options = ("--name", name, "--nthreads", threads, "--no-nanny", "--memory-limit", memory)
        worker = self._dask("worker", self.address, *options, env=env)
        until(lambda: "Registered to" in worker.output, f"worker {name}")
        return worker


class S3:
    KEY, SECRET = "test-access-id-4711", "test-secret-9f8e7d6c5b4a"

    def __init__(self, processes):
        self.processes = processes
        self.folder = processes.folder / "seaweed"
        self.folder.mkdir()
        identity = {"name": "test", "credentials": [{"accessKey": self.KEY, "secretKey": self.SECRET}]}
        identities = {"identities": [identity | {"actions": ["Admin", "Read", "Write", "List"]}]}
        (self.folder / "identities.json").write_text(json.dumps(identities))
        services = [f"{name}.port{kind}" for name in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self.ports = {service: free_port() for service in services}
        self.env = {
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_MAX_ATTEMPTS": "1",
        }
        self.start()

    def start(self):
        import s3fs

        self.server = self.processes.start(
            tool("weed"),
            "server",
            f"-dir={self.folder}",
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"),
            *("-volume.max=40", "-s3", "-s3.port.iceberg=0", f"-s3.config={self.folder}/identities.json"),
            *(f"-{service}={port}" for service, port in self.ports.items()),
        )
        until(lambda: listening(self.ports["s3.port"]), "the S3 server")
        self.fs = s3fs.S3FileSystem(
            key=self.KEY,
            secret=self.SECRET,
            endpoint_url=self.env["AWS_ENDPOINT_URL"],
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
        )
        until(self._writable, "the S3 server to take a file")

    def _writable(self):
        with suppress(Exception):
            if not self.fs.exists("lake"):
                self.fs.mkdir("lake")
            self.fs.pipe_file("lake/ready", b"yes" * 1000)
            return True

    def stop(self):
        self.server.signal(signal.SIGKILL)
        self.server.wait()
