"""The public surface. Programs are written against it, so entries here may be added but never changed or removed."""

import inspect
import subprocess
import sys

import mcpbench
from mcpbench.cli import main
from mcpbench.config import model

SIGNATURES = {
    "run": "config_or_data, *, target=None, algorithms=None, out=None, seed=None, workers=None, "
    "scheduler=None, no_prefect=False, dry_run=False, **settings",
    "analyze": "scores, *, out=None, higher_is_better=None, lower_is_better=None, margin=None, alpha=0.05, "
    "score=None, algorithm=None, block=None, dataset=None, independent=False",
    "compare": "table, *, target=None, predictions=None, models=None, classes=None, metric=None, positive=None, "
    "margin=None, alpha=None, champion=None, group=None, time=None, periods=None, weight=None, segments=None, "
    "out=None, **settings",
    "GainRatioClassifier": "*, confidence=0.25, min_samples_leaf=2, max_depth=None",
    "GiniClassifier": "*, cv=10, min_samples_leaf=5, max_depth=None, random_state=None",
    "CHAIDClassifier": "*, alpha=0.05, min_samples_leaf=2, max_depth=None",
    "NaiveBayesClassifier": "*, alpha=1.0",
    "AdjustedTreeClassifier": "adjustment='bonferroni', *, alpha=0.05, min_samples_leaf=5, max_depth=None, "
    "random_state=None",
    "RandomizationSelector": "estimator=None, *, n_permutations=9999, alpha=0.05, test='association', "
    "random_state=None",
}


def parameters(function):
    bare = [one.replace(annotation=one.empty) for one in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def test_python_names_and_signatures():
    public = {name: getattr(mcpbench, name) for name in mcpbench.__all__}
    assert issubclass(public.pop("InputError"), ValueError)
    assert issubclass(public.pop("RunError"), RuntimeError)
    assert {name: parameters(value) for name, value in public.items()} == SIGNATURES


def test_the_flow():
    from mcpbench.flows import benchmark

    assert benchmark.name == "mcpbench"
    assert parameters(benchmark.fn) == (
        "config, out=None, seed=None, workers=None, scheduler=None, retries=0, retry_delay_seconds=60"
    )


def test_the_python_names_load_neither_prefect_nor_dask():
    code = "import sys; from mcpbench import *; print({'prefect', 'dask', 'distributed'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_commands_and_flags():
    running = "--seed --workers --scheduler --no-prefect --dry-run"
    assert {name: " ".join(p.opts[0] for p in command.params) for name, command in main.commands.items()} == {
        "demo": f"--out {running}",
        "run": f"config_or_data --target --algorithms --labels --out {running}",
        "analyze": "scores --out --higher-is-better --lower-is-better --margin --alpha "
        "--score --algorithm --block --dataset --independent",
        "export": "run --model --predictions --algorithm --force",
        "compare": "table --target --predictions --metric --positive --labels --margin --alpha --champion --group "
        "--time --periods --weight --segments --out",
        "report": "run",
        "history": "folder",
        "reproduce": "--out --scheduler --workers",
    }


def test_config_keys():
    assert {section.__name__: " ".join(section.model_fields) for section in model.ConfigSection.__subclasses__()} == {
        "Config": "data design algorithms metric costs comparison margin alpha feature_tests gate seed final "
        "minimal_features",
        "DataConfig": "path target task positive labels query where include exclude categorical ordinal csv "
        "group time id weight segments",
        "CsvConfig": "delimiter decimal encoding columns",
        "DesignConfig": "kind blocks train_blocks test_blocks train_rows test_rows "
        "stratify power curves max_pooled_rows",
        "AlgorithmConfig": "estimator params preprocess select timeout grid include exclude",
        "FeatureTestConfig": "permutations test",
        "FinalConfig": "train_rows folds race periods window gap",
        "GateConfig": "champion",
    }


def test_output_fields(undisturbed):
    summary = undisturbed.summary
    assert " ".join(summary) == (
        "format metric higher_is_better alpha margin comparison design means baseline best recommended recommendation "
        "reserved gate failed warnings pairs anova whole_model variance_components factorial tukey letters assumptions "
        "final across_datasets minimal_features details"
    )
    assert set(summary["pairs"][0]) == {"a", "b", "diff", "se", "low", "high", "p_raw", "p", "status"}
    assert set(summary["recommendation"]) == {"proven", "rule", "train_rows", "within_margin"}
    assert set(summary["reserved"]) == {"algorithm", "rows", "train_rows", "value", "reason"}
    scores = "algorithm train test train_rows metric value fit_seconds predict_seconds"
    assert {name: " ".join(frame.columns) for name, frame in undisturbed.tables.items()} == {
        "scores": scores,
        "curves": scores,
        "final": scores,
        "leaderboard": "algorithm value gap low high status train_rows fit_seconds predict_seconds",
        "segments": "column segment rows a b diff low high status",
        "confusion": "algorithm train test actual predicted count",
        "anova": "source df ss ms f df_den p",
        "tukey": "a b diff low high p",
        "pairs": "a b diff low high p se p_raw status",
        "features": "algorithm feature score effect_size p_raw p at_floor selected kept_fraction",
        "bias_variance": "algorithm metric loss bias variance",
    }
    assert [name for name in dir(undisturbed) if name[0] != "_"] == [
        "best",
        "model",
        "out",
        "predictions",
        "recommended",
        "summary",
        "tables",
    ]


def test_warning_codes():
    from mcpbench.notices import Code

    pinned = (
        "rows_dropped column_skipped rare_class few_blocks unequal_pair_variance outlying_block "
        "no_better_than_baseline ranking_changes_with_size possible_leak id_like_column duplicate_rows target_drift "
        "independence_assumed large_margin check_failed similar_labels smaller_blocks values_missing text_read_as "
        "refitted large_values earlier_data weights_unused doubtful_weights worse_in_segment few_units"
    )
    assert set(Code) == set(pinned.split())
