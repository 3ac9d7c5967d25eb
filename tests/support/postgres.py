"""A real PostgreSQL server on loopback, which asks for a password."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from adbc_driver_postgresql import dbapi

from tests.support.processes import Process, free_port, tool, until

PASSWORD = "pg-secret-5d4c3b2a"


@contextmanager
def postgres_server():
    """Yield the address, without the password."""
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or tool("initdb")).parent
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as scratch:  # pytest's folders are closed to other users
        folder, port = Path(scratch), free_port()
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)
        setup = ["-D", folder / "data", "-U", "analyst", "-A", "scram-sha-256", f"--pwfile={folder}/password"]
        setup += ["--no-sync", "--encoding=UTF8", "--locale=C"]
        subprocess.run([programs / "initdb", *setup], check=True, capture_output=True, cwd=folder, **user)
        options = ["-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "timezone=Asia/Tokyo"]
        server = Process([programs / "postgres", *options], folder, **user)
        try:
            until(lambda: "ready to accept connections" in server.output, "PostgreSQL")
            yield f"postgresql://analyst@127.0.0.1:{port}/postgres"
        finally:
            server.popen.send_signal(signal.SIGQUIT)
            server.wait()


def connect(address):
    return dbapi.connect(address.replace("@", f":{PASSWORD}@"), autocommit=True)
