"""A number that could identify someone is kept out of what is shared."""

import json
import re
from pathlib import Path

import pytest

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.redaction import plain_parameters, redact
from mcpbench.run_folder.shared_sql import shared_data
from tests.support.estimators import Centroid
from tests.support.tables import CENTROID, config, table

ACCOUNT = 4000123412341234


class Locked(Centroid):
    def __init__(self, pin=0):
        super().__init__()
        self.pin = pin


@pytest.mark.parametrize("key", ["where", "query"])
@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("year >= 2024 and x1 < 0.0001 and n > 25000 and m <> 137 and z < 1e-5 and r < 2.75", None),
        (f"a = {ACCOUNT} or a in (-12345, 4000_1234, 4.000123412341234e15)", "a = *** or a in (-***, ***, ***)"),
        ("salary = 83250.75 and lat = 59.9139", "salary = *** and lat = ***"),
        ("pin = 2024 or cvv = '123'", "pin = *** or cvv = ***"),
    ],
)
def test_sql_shows_only_short_and_round_numbers(key, sql, shown):
    text = shared_data(DataConfig(path="t", target="y", **{key: sql}))[key]
    assert text == sql if shown is None else re.fullmatch(rf"{re.escape(shown)} /\* \w{{8}} \*/", text)


def test_parameters_that_look_secret_are_hidden_and_settings_are_not(monkeypatch):
    secret = dict.fromkeys(["pin", "PIN", "userPin", "pin_code", "model__pin", "account_id", "otp", "passcode"], 4711)
    secret |= {"customer": ACCOUNT, "as_float": float(ACCOUNT)}
    assert set(plain_parameters(secret).values()) == {"***"}
    plain = {"pin_memory": True, "random_state": 2**32 - 1, "max_iter": 10**12, "spin": 2, "cardinality": 4711}
    assert plain_parameters(plain) == plain
    monkeypatch.setenv("SLURM_JOB_ACCOUNT", "research")
    assert redact("research.parquet") == "research.parquet"


def test_a_run_shares_neither_and_still_tells_filters_apart(run, tmp_path):
    table().assign(account=ACCOUNT).to_parquet(tmp_path / "t.parquet")
    algorithms = {"good": CENTROID, "locked": {"estimator": Locked(pin=918273645)}}
    settings = config(tmp_path / "t.parquet", algorithms=algorithms, feature_tests=False)
    where = f"account = {ACCOUNT}"
    folder = Path(run(settings, where=where, exclude=["account"]).out)
    shared = [path.read_text() for path in folder.iterdir() if path.is_file()]
    assert len(shared) == 4
    assert not any(str(number) in text for text in shared for number in (ACCOUNT, 918273645))

    record = json.loads((folder / "run.json").read_text())
    (digest,) = re.findall(r"/\* (\w{8}) \*/", record["config"]["data"]["where"])
    assert "account = ***" in (folder / "report.html").read_text()
    assert [path.name for path in folder.glob("report.*") if digest in path.read_text()] == []  # it would check a guess
    with pytest.raises(InputError, match=r"data\.where"):
        run(settings, where=f"account = {ACCOUNT + 1}", exclude=["account"])
    record["config"]["data"]["where"] = where  # as release 0.1 stored it
    (folder / "run.json").write_text(json.dumps(record))
    assert run(settings, where=where, exclude=["account"]).out == str(folder)
