"""The names that the manual shows. Programs are written against them, so removing one needs a changelog entry."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import mcpbench
from mcpbench.cli import main
from mcpbench.commands.result import Result
from mcpbench.config.model import Config
from mcpbench.notices import Code
from mcpbench.summary import Outcome

ROOT = Path(__file__).parent.parent
MANUAL = "\n".join(
    page.read_text() for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")) if page.stem != "architecture"
)
PARAMETERS = {
    "run": "target algorithms out seed workers scheduler no_prefect dry_run",
    "analyze": "out higher_is_better margin alpha score algorithm block dataset independent",
    "compare": "target predictions models classes metric threshold positive margin alpha champion group time periods "
    "weight exposure segments out challenger require runs",
    "GainRatioClassifier": "confidence min_samples_leaf max_depth",
    "GiniClassifier": "cv min_samples_leaf max_depth random_state",
    "CHAIDClassifier": "alpha min_samples_leaf max_depth",
    "NaiveBayesClassifier": "alpha",
    "AdjustedTreeClassifier": "adjustment alpha min_samples_leaf max_depth random_state",
    "RandomizationSelector": "estimator n_permutations alpha test random_state",
}
RUNNING = "--out --seed --workers --scheduler --no-prefect --dry-run"
GATE = "--champion --challenger --require --runs"
FLAGS = {
    "demo": RUNNING,
    "run": f"--target --algorithms --labels --exclude --known --split --group --time --task --metric --threshold "
    f"--exposure --budget --margin --include --where --weight --positive {GATE} {RUNNING}",
    "analyze": "--out --higher-is-better --lower-is-better --margin --alpha --score --algorithm --block --dataset "
    "--independent",
    "export": "--bundle --model --predictions --algorithm --force",
    "compare": "--target --predictions --metric --positive --labels --margin --alpha --group --time "
    f"--periods --weight --segments --out --threshold --exposure {GATE}",
    "report": "",
    "history": "",
    "reproduce": "--out --scheduler --workers",
}
CONFIG_KEYS = {
    "": "data design algorithms metric costs comparison margin alpha feature_tests gate seed final minimal_features "
    "threshold budget blend budget_plan",
    "data": "path target task positive labels query where test include exclude categorical ordinal csv group time id "
    "split known weight exposure segments",
    "data.csv": "delimiter decimal encoding columns",
    "design": "kind blocks train_blocks test_blocks train_rows test_rows stratify power curves max_pooled_rows",
    "algorithms": "estimator params preprocess select timeout grid include exclude tune trials threads resources",
    "feature_tests": "permutations test",
    "final": "train_rows folds race periods window gap",
    "gate": "champion challenger require runs",
}


def assert_public(pinned, actual):
    """Each pinned name must be in the product, and in the manual: a name that is not there is free to change."""
    assert set(pinned.split()) - set(actual) == set()
    assert [name for name in pinned.split() if not re.search(rf"(?<![\w-]){name}\b", MANUAL)] == []


def test_python_names():
    assert_public(" ".join([*PARAMETERS, "InputError", "RunError"]), mcpbench.__all__)
    assert issubclass(mcpbench.InputError, ValueError) and issubclass(mcpbench.RunError, RuntimeError)
    for name, pinned in PARAMETERS.items():
        assert_public(pinned, inspect.signature(getattr(mcpbench, name)).parameters)


@pytest.mark.parametrize("function", [mcpbench.run, mcpbench.compare, mcpbench.analyze])
def test_every_parameter_is_documented(function):
    documented = re.findall(r"^    \*{0,2}([a-z_]+): ", inspect.getdoc(function), re.MULTILINE)
    assert documented == list(inspect.signature(function).parameters)


def test_every_field_of_a_result_is_documented():
    result = Result({}, {}, None)
    fields = {name for name in dir(result) if name[0] != "_" and not inspect.isfunction(getattr(Result, name, None))}
    assert set(re.findall(r"^    (\w+): ", inspect.getdoc(Result), re.MULTILINE)) == fields


@pytest.mark.slow  # it imports Prefect
def test_the_flow():
    from mcpbench.flows import benchmark

    pinned = "config out seed workers scheduler retries"
    assert_public(pinned, inspect.signature(benchmark.fn).parameters)


@pytest.mark.slow
def test_the_python_names_load_neither_prefect_nor_dask():
    code = "import sys; from mcpbench import *; print({'prefect', 'dask', 'distributed'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("command", FLAGS)
def test_commands_and_flags(command):
    assert_public(FLAGS[command], [flag for parameter in main.commands[command].params for flag in parameter.opts])


@pytest.mark.parametrize("section", CONFIG_KEYS)
def test_config_keys(section):
    def model_in(annotation):
        is_model = hasattr(annotation, "model_fields")
        return annotation if is_model else next(filter(None, map(model_in, get_args(annotation))), None)

    model = Config
    for key in filter(None, section.split(".")):
        model = model_in(model.model_fields[key].annotation)
    assert_public(CONFIG_KEYS[section], model.model_fields)


def test_output_fields(undisturbed):
    summary = undisturbed.summary
    assert_public("outcome recommended best summary tables out model predictions", dir(undisturbed))
    assert_public(
        "format metric higher_is_better alpha margin comparison design verdict means baseline best recommended "
        "recommendation reserved gate failed warnings blocks pairs anova whole_model variance_components factorial "
        "tukey letters assumptions final across_datasets minimal_features calibration grids split random_split "
        "tuning deciles",
        summary,
    )
    assert_public("outcome proven reasons train_rows recommended best means leaderboard gate", summary["verdict"])
    assert_public("kind column found", summary["split"])
    assert_public("means best", summary["blocks"])
    assert_public("a b diff se low high p_raw p status", summary["pairs"][0])
    assert_public("proven rule train_rows within_margin", summary["recommendation"])
    assert_public("train_rows folds leader means gaps", summary["final"])
    assert_public("rows value reason", summary["reserved"])
    tables = undisturbed.tables
    assert_public("leaderboard final segments scores curves confusion anova tukey pairs features bias_variance", tables)
    assert_public("algorithm search trial params metric value confirmed chosen seconds cause", tables["trials"])
    assert_public(
        "algorithm value gap low high status train_rows fit_seconds predict_seconds threshold", tables["leaderboard"]
    )
    assert_public("algorithm train value", tables["scores"])
    assert_public("column segment rows a b diff low high status", tables["segments"])
    assert_public("feature score p_raw p at_floor selected", tables["features"])


def test_outcomes_and_warning_codes():
    assert_public("ship too_close depends possible_leak no_better_than_baseline incomplete", get_args(Outcome))
    assert_public(
        "rows_dropped column_skipped rare_class few_blocks unequal_pair_variance outlying_block "
        "no_better_than_baseline ranking_changes_with_size possible_leak id_like_column profile_failed "
        "independence_assumed large_margin check_failed similar_labels smaller_blocks values_missing text_read_as "
        "refitted large_values earlier_data weights_unused doubtful_weights worse_in_segment few_units test_rows "
        "no_objective unlisted_cost predicts_rates no_threshold_rows",
        Code,
    )
