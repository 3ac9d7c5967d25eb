import pytest

from mcpbench import InputError, limits
from mcpbench.config import model
from mcpbench.config.file import read_config
from mcpbench.config.load import override, parse

DATA = "data: {path: t.parquet, target: y}\n"


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "config.yaml"
    path.write_bytes(text.encode(encoding))
    return parse(read_config(path))


def test_a_relative_path_starts_at_the_config(tmp_path):
    assert load(tmp_path, DATA).data.path == str(tmp_path / "t.parquet")
    assert load(tmp_path, "data: {path: 's3://lake/t/', target: y}").data.path == "s3://lake/t/"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_forms_give_the_same_config(tmp_path, encoding):
    text = DATA + "margin: 1e-3\ndesign:\n  train_rows: 1_250\ngate:\n"
    config = load(tmp_path, text.replace("\n", "\r\n"), encoding)
    assert (config.margin, config.design.train_rows, config.gate) == (0.001, 1250, None)


def test_labels_are_text_however_yaml_types_them(tmp_path):
    config = load(tmp_path, "data: {path: t, target: 2024, positive: yes}\ncosts: {2.0: {0: 5}, true: {false: 2}}")
    assert (config.data.target, config.data.positive) == ("2024", "yes")
    assert config.costs == {"2": {"0": 5}, "true": {"false": 2}}


def test_values_keep_the_meaning_they_were_typed_with(tmp_path):
    config = load(
        tmp_path,
        "data: {path: t, target: y, positive: 01, ordinal: {z: [01, 02, 010]}, csv: {delimiter: \\t}}\n"
        "algorithms: {a: &a {params: {weights: {no: 2}, constant: 'no', mode: none, n: 07}}, b: {<<: *a}}\n"
        "costs: {01: {02: 5}}\nfeature_tests: no\nseed: 007",
    )
    assert (config.data.positive, config.data.ordinal) == ("01", {"z": ("01", "02", "010")})
    assert (config.costs, config.data.csv.delimiter) == ({"01": {"02": 5}}, "\t")
    assert (config.feature_tests, config.seed) == (None, 7)
    assert config.algorithms["b"].params == {"weights": {"no": 2}, "constant": "no", "mode": "none", "n": 7}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "desing: {}", "Unknown config key 'desing'. Did you mean 'design'"),
        (DATA + "design: {block: 3}", "'design.block'. Did you mean 'blocks'"),
        (DATA + "blocks: 3", "belongs under `design`"),
        (DATA + "algorithms: {a: {estimater: gini}, gini: {}}", "Did you mean 'estimator'"),
        ("data: {path: t, taget: y}", "Did you mean 'target'"),
        ("data: {path: t}", "column to predict"),
        (DATA + "alpha: 5%", "alpha: '5%' should be a valid number"),
        (DATA + "design: {train_rows: 100.000}", "line 2: 100.000 could be 100 or 100000"),
        (DATA + "algorithms: {forest: {params: {bootstrap: no}}, gini: {}}", "as text. Write false"),
        (DATA + "algorithms: {gini: {}, a: {params: {grid: {depth: [3, None]}}}}", "as text. Write null"),
        (DATA + "feature_tests: maybe", "feature_tests"),
        ("", "must be a mapping"),
        (DATA + "margin: .nan", "margin"),
        (DATA + "seed: 1\nseed: 2", "line 3 .*duplicate key"),
        (DATA + "design:\n\tblocks: 3", "line 3"),
        (DATA + "design: {blocks: 1}", "at least 2"),
        (DATA + "design: {kind: crossed, train_blocks: 1, test_blocks: 5}", "at least 2"),
        (DATA + "design: {blocks: true}", "must be a number"),
        (DATA + "algorithms: [gini]", "at least two algorithms"),
        (DATA + "algorithms: [gini, gini]", "listed twice"),
        (DATA + "algorithms: [" + ",".join(f"a{i}" for i in range(101)) + "]", "limit of 100"),
        (DATA + "feature_tests: {permutations: 100000000}", "limit of 10,000,000"),
        ("data: {path: t, target: y, group: g, time: g}", "both group and time"),
        (DATA + "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        (DATA + "seed: 2024-13-45", "not valid YAML"),
        (DATA + "seed: *S3cr3t", "undefined alias; put text"),
        ("data: {path: t, target: }", "'data.target' has no value"),
        ("- a list", "must be a mapping"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper"),
        ("a: &a [*a]", "holds itself"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "expands"),
        ("#" * (limits.CONFIG_BYTES + 1), "over the limit"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_gets_one_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path, text)
    assert "\n" not in str(caught.value)


def test_an_address_with_a_password_is_refused_without_repeating_it():
    with pytest.raises(InputError, match="fsspec") as caught:
        parse({"data": {"path": "s3://me:hunter22@lake/t", "target": "y"}})
    assert "hunter22" not in str(caught.value)


def test_only_its_own_switch_turns_the_final_off(tmp_path):
    assert load(tmp_path, DATA).final == model.FinalConfig()
    assert load(tmp_path, DATA + "design: {curves: false}").final == model.FinalConfig()
    assert load(tmp_path, DATA + "final: false").final is None


def test_keyword_arguments_reach_into_sections():
    settings = {"data": {"path": "t", "target": "y"}, "design": {"blocks": 5}}
    config = parse(override(settings, {"time": "day", "design": {"curves": False}, "test_rows": 9, "seed": None}))
    assert (config.data.time, config.design.blocks, config.design.curves, config.design.test_rows) == (
        "day",
        5,
        False,
        9,
    )
    with pytest.raises(InputError, match="Did you mean 'margin'"):
        override(settings, {"margn": 0.1})


def test_naming_algorithms_keeps_the_configs_definitions():
    settings = {"data": {"path": "t", "target": "y"}, "algorithms": {"linear": {"params": {"C": 2}}, "mine": "forest"}}
    algorithms = parse(override(settings, {"algorithms": "linear,gini"})).algorithms
    assert {name: entry.params for name, entry in algorithms.items()} == {"linear": {"C": 2}, "gini": {}}


def test_a_hive_glob_is_not_taken_for_a_signed_address():
    assert parse({"data": {"path": "s3://lake/day=2024-0?/hour=1/*.parquet", "target": "y"}})
    with pytest.raises(InputError, match="signed"):
        parse({"data": {"path": "s3://lake/t.parquet?X-Amz-Date=1&X-Amz-Signature=ab", "target": "y"}})


def test_a_later_key_is_no_part_of_a_runs_identity_until_it_is_used():
    class Later(model.DataConfig):
        later: int = 3

    assert Later(path="t", target="y", exclude=[]).identity() == {"path": "t", "target": "y"}
    assert Later(path="t", target="y", later=4).identity(without=["path"]) == {"target": "y", "later": 4}


def test_a_task_is_stored_and_refused_as_plain_text():
    data = {"path": "t", "target": "y"}
    assert '"task":"regression"' in parse({"data": data | {"task": "regression"}}).model_dump_json()
    with pytest.raises(InputError, match=r"^data\.task: 'rank' should be 'classification' or 'regression'\.$"):
        parse({"data": data | {"task": "rank"}})
