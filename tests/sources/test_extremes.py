"""Encrypted columns, huge numbers, long text and very wide tables."""

import base64
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet.encryption as encryption
import pytest

from mcpbench.algorithms.roster import roster
from mcpbench.config.load import parse
from mcpbench.errors import InputError
from mcpbench.partition.cut import Cutter
from mcpbench.sources import scan
from mcpbench.table.counts import count_table
from tests.sources.test_source import opened, refusal
from tests.support.cutting import SMALL, Workers, assert_same, blocks_of, messages, people, with_column, work_for, write


class PlainKeys(encryption.KmsClient):
    def __init__(self, config):
        super().__init__()

    def wrap_key(self, key, name):
        return base64.b64encode(key)

    def unwrap_key(self, key, name):
        return base64.b64decode(key)


def test_an_encrypted_column_under_a_plain_footer_is_named_or_excluded(tmp_path):
    def encrypted(*names):
        keys = encryption.EncryptionConfiguration(footer_key="f", column_keys={"k": list(names)}, plaintext_footer=True)
        how = encryption.CryptoFactory(PlainKeys).file_encryption_properties(encryption.KmsConnectionConfig(), keys)
        return write(tmp_path / f"{names[0]}.parquet", people(), encryption_properties=how, row_group_size=70)

    path = encrypted("city", "n")
    assert "'city', 'n' are encrypted" in refusal(path)
    assert "'n' is encrypted" in refusal(path, exclude=["city", "n"], group="n")
    assert "'y' is encrypted" in refusal(encrypted("y"))
    plain = write(tmp_path / "plain.parquet", people().select(["x", "y"]))
    assert_same(blocks_of(path, exclude=["city", "n"]), blocks_of(plain))


@pytest.mark.parametrize(("name", "role"), [("x", "feature"), ("y", "target")])
def test_numbers_whose_squares_overflow_are_refused_with_their_range(tmp_path, name, role):
    huge = np.linspace(-2e300, 1e300, 200)
    with pytest.raises(InputError, match=rf"The {role} '{name}' has values from -[.\d]+e\+300 to [.\d]+e\+(299|300)"):
        blocks_of(write(tmp_path / "t.parquet", with_column(people(), name, huge)))


def test_numbers_that_lose_by_their_size_are_named(tmp_path):
    steps = np.arange(200)
    columns = {
        "close": 2**60 + steps,
        "unsigned": pa.array([2**63 + int(step) for step in steps], pa.uint64()),
        "decimal": [Decimal(10**25 + int(step)) for step in steps],
        "wide": steps * 1e40,
        "apart": 2**60 + steps * 10**6,
        "exact": 2**53 - steps,
        "code": 2**60 + steps % 3,
        "infinite": np.where(steps % 2, np.inf, 1.0),
    }
    path = write(tmp_path / "t.parquet", pa.table(columns | {"y": people()["y"]}))
    message = messages(blocks_of(path, categorical=["code"]), "large_values")
    assert (
        message.startswith("In 'close', 'unsigned', 'decimal', some whole numbers")
        and "In 'wide', some values" in message
    )


def test_long_text_is_stored_short_unless_an_algorithm_may_read_it(tmp_path):
    rng = np.random.default_rng(0)
    start = "the same first page " * 100
    texts = [start + rng.bytes(1000).hex() for _ in range(150)]
    texts += [*texts[:49], None]
    path = write(tmp_path / "t.parquet", with_column(people(), "text", texts))

    def loaded(whole_text):
        source, work = opened(path), work_for(path)
        counts = count_table(source, source.data, 0, work, Workers(), whole_text=whole_text)
        return Cutter(counts, 0, work, Workers()).blocks(SMALL).stored.load(range(4))

    short, whole = loaded(False), loaded(True)
    assert whole.X["text"].dropna().tolist() == [texts[row] for row in whole.position if texts[row]]
    assert short.X["text"].str.len().max() < 300
    assert short.X["text"].factorize()[0].tolist() == whole.X["text"].factorize()[0].tolist()

    tree = "sklearn.tree.DecisionTreeClassifier"
    algorithms = {"gini": {}, "encoded": tree, "own": {"estimator": tree, "preprocess": "none"}}
    config = parse({"data": {"path": "t", "target": "y"}, "algorithms": algorithms})
    assert [algorithm.reads_text for algorithm in roster(config, "classification")] == [False, False, True]


def test_a_wide_tables_footer_is_parsed_once_and_not_for_every_group_of_columns(tmp_path):
    table = pa.table({f"x{index}": people()["x"] for index in range(300)} | {"y": people()["y"]})
    scan._parse_once.cache_clear()
    blocks_of(write(tmp_path / "t.parquet", table))
    parsed = scan._parse_once.cache_info()
    assert parsed.misses == 1 and parsed.hits > 5
