"""A cluster of separately started processes, with the data and the run folder on S3."""

import datetime
import io
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import deltalake
import joblib
import pandas as pd
import pyarrow as pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pyiceberg.catalog.sql import SqlCatalog

from mcpbench.portable.loading import load_folder
from tests.support import tables
from tests.support.estimators import logged
from tests.support.processes import ROOT, S3, DaskCluster, Processes, until
from tests.support.tables import CENTROID, COMPARED, FAULTY, config, results

pytestmark = pytest.mark.xdist_group("s3")
DATA = "s3://lake/table"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with closing(Processes(tmp_path_factory.mktemp("s3"))) as started:
        server = S3(started)
        frame = tables.table()
        for index, start in enumerate(range(0, len(frame), 1000)):
            server.fs.pipe_file(f"lake/table/part-{index}.parquet", frame[start : start + 1000].to_parquet(index=False))
        yield server


def stored(s3, out):
    return results(
        {name: pd.read_parquet(io.BytesIO(s3.fs.cat_file(f"{out}/tables/{name}.parquet"))) for name in COMPARED}
    )


def tls_settings(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    pem = serialization.Encoding.PEM
    path = folder / "tls.pem"
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    files = ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name in files}
    return settings | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}


def test_over_tls_and_s3_no_credential_is_written_or_sent(processes, s3, undisturbed, tmp_path):
    tls = tls_settings(tmp_path)
    (tmp_path / "spy.py").write_text(
        "from mcpbench.execution import sandbox\n"
        "def spy(run, setup, unit, *rest, original=sandbox.run_unit):\n"
        f"    open({str(tmp_path / 'arguments')!r}, 'ab').write(setup + (unit or b''))\n"
        "    return original(run, setup, unit, *rest)\n"
        "sandbox.run_unit = spy\n"
    )
    cluster = DaskCluster(processes, env=tls, protocol="tls")
    for name in ("a", "b"):
        cluster.add_worker(name, env=s3.env | {"DASK_DISTRIBUTED__WORKER__PRELOAD": f"['{tmp_path}/spy.py']"})
    settings = config(DATA)
    settings["algorithms"]["leaky"] = {"estimator": FAULTY, "params": {"fault": "leak"}}
    out = "s3://lake/runs/tls"
    driver = processes.run(settings, "--out", out, "--scheduler", cluster.address, "--no-prefect", env=tls | s3.env)
    assert driver.wait() == 1, driver.output
    assert "PermissionError" in json.loads(s3.fs.cat_file(f"{out}/summary.json"))["failed"]["leaky"]
    assert b"denied for ***" in s3.fs.cat_file(f"{out}/work/failures.txt")
    assert stored(s3, out) == results(undisturbed.tables)
    arguments = (tmp_path / "arguments").read_bytes()
    assert b"s3://lake/runs/tls" in arguments
    everything = [arguments, *s3.fs.cat(out, recursive=True, on_error="omit").values()]
    everything += [process.output.encode() for process in processes.started]
    assert not [secret for secret in (s3.KEY, s3.SECRET) if any(secret.encode() in content for content in everything)]
    assert [path.name for path in driver.folder.iterdir()] == [driver.log.name]


def test_a_bundle_is_exported_to_s3_and_loads_from_a_copy(processes, s3, undisturbed, tmp_path):
    run = shutil.copytree(undisturbed.out, tmp_path / "run")  # export writes in it, and other tests share the original
    model = tmp_path / "model.joblib"
    command = ("-m", "mcpbench", "export", run, "--bundle", "s3://lake/bundle", "--model", model, "--algorithm")
    for algorithm in ("poor", "good"):  # the second replaces the first
        export = processes.python(*command, algorithm, env=s3.env)
        assert export.wait() == 0, export.output
    s3.fs.get("lake/bundle", str(tmp_path / "copy"), recursive=True)
    rows = tables.table(50)
    assert load_folder(tmp_path / "copy").predict(rows).tolist() == joblib.load(model).predict(rows).tolist()


def test_lake_tables_are_read_with_the_same_credentials(s3, tmp_path):
    rows, endpoint = pa.Table.from_pandas(tables.table()), s3.env["AWS_ENDPOINT_URL"]
    options = {name: value for name, value in s3.env.items() if name != "AWS_MAX_ATTEMPTS"} | {"AWS_ALLOW_HTTP": "true"}
    deltalake.write_deltalake("s3://lake/delta", rows, storage_options=options)
    storage = {"s3.endpoint": endpoint, "s3.access-key-id": s3.KEY, "s3.secret-access-key": s3.SECRET}
    storage |= {"s3.region": "us-east-1", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    catalog = SqlCatalog("test", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse="s3://lake/iceberg", **storage)
    catalog.create_namespace("shop")
    (iceberg := catalog.create_table("shop.t", rows.schema)).append(rows)
    script = (
        "import sys\n"
        "from mcpbench.config.model import DataConfig\n"
        "from mcpbench.sources.readers import open_source\n"
        "for path in sys.argv[1:]: print(open_source(DataConfig(path=path, target='y')).rows)"
    )
    command = [sys.executable, "-c", script, "s3://lake/delta", iceberg.metadata_location]
    assert subprocess.check_output(command, env=os.environ | s3.env, text=True).split() == [str(len(rows))] * 2


INTERRUPTED_PUBLISHING = """
import os, pandas as pd, mcpbench
from mcpbench.storage.folder import Folder

def die_at_the_report(folder, name, new_name, move=Folder.move):
    os._exit(9) if new_name == "report.html" else move(folder, name, new_name)

scores = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": [0.2, 0.4, 0.35]})
mcpbench.analyze(scores, higher_is_better=False, out="s3://lake/runs/again")
Folder.move = die_at_the_report
mcpbench.analyze(scores.assign(later=0.5), higher_is_better=False, out="s3://lake/runs/again")
"""


def test_publishing_that_was_interrupted_on_s3_is_finished_by_the_next_command(processes, s3):
    out = "s3://lake/runs/again"
    assert processes.python("-c", INTERRUPTED_PUBLISHING, env=s3.env).wait() == 9
    assert not s3.fs.exists(f"{out}/summary.json")
    history = processes.python("-m", "mcpbench", "history", "s3://lake/runs", env=s3.env)
    assert history.wait() == 0, history.output
    assert "later" in history.output
    assert all(b"later" in s3.fs.cat_file(f"{out}/{name}") for name in ("summary.json", "report.html", "report.md"))
    assert not [name for name in s3.fs.find(out) if "/." in name]


def test_each_unfit_worker_is_named_before_any_work(processes, s3, tmp_path):
    (tmp_path / "driver_only.py").write_text(
        "from tests.support.estimators import Centroid\nclass Model(Centroid): ..."
    )
    old = tmp_path / "old"
    shutil.copytree(ROOT / "mcpbench", old / "mcpbench", ignore=shutil.ignore_patterns("__pycache__"))
    with (old / "mcpbench" / "utils" / "shuffle.py").open("a") as file:
        file.write("# another commit\n")
    sound = s3.env | {"PYTHONPATH": f"{ROOT}:{tmp_path}"}
    cluster = DaskCluster(processes)
    cluster.add_worker("sound", env=sound)
    cluster.add_worker("bare", env=s3.env)
    cluster.add_worker("keyless", env=sound | {"AWS_SECRET_ACCESS_KEY": "the-wrong-secret"})
    cluster.add_worker("stale", env=sound | {"PYTHONPATH": f"{old}:{ROOT}:{tmp_path}"})
    settings = config(DATA, algorithms={"mine": "driver_only.Model", "good": CENTROID})
    out = "s3://lake/runs/unfit"
    driver = processes.run(settings, "--out", out, "--scheduler", cluster.address, "--no-prefect", env=s3.env)
    assert driver.wait() == 1, driver.output
    faults = {part.split()[0]: part for part in driver.output.split(" worker ")[2:]}
    assert faults.keys() == {"bare", "keyless", "stale"}, driver.output
    assert "cannot import 'driver_only'" in faults["bare"]
    assert "cannot read the data at s3://lake/table" in faults["keyless"]
    assert "has mcpbench" in faults["stale"]
    assert not s3.fs.exists(f"{out}/work/data")


def test_storage_goes_away_and_a_dead_drivers_lock_is_reclaimed(processes, s3, undisturbed, tmp_path):
    cluster = DaskCluster(processes, env=s3.env)
    cluster.add_worker("only")
    log, out = tmp_path / "log", "s3://lake/runs/away"

    def start():
        arguments = ("--out", out, "--scheduler", cluster.address, "--no-prefect")
        return processes.run(config(DATA, algorithms=tables.slow(log, delay=0.3)), *arguments, env=s3.env)

    driver = start()
    until(lambda: logged(log), "a fit")
    driver.popen.send_signal(signal.SIGSTOP)  # so that it cannot finish before the storage goes
    second = start()
    assert second.wait() == 1
    assert "Another run" in second.output
    s3.stop()
    driver.popen.send_signal(signal.SIGCONT)
    try:
        assert driver.wait() == 1
    finally:
        s3.start()
    assert "Could not connect" in driver.output
    assert "resume" in driver.output
    assert "Traceback" not in driver.output
    assert s3.fs.exists(f"{out}/work/lock")
    driver = start()
    assert driver.wait() == 0, driver.output
    assert stored(s3, out) == results(undisturbed.tables)
