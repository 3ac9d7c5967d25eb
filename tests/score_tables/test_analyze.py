"""`analyze` on the tables that people have: folds, datasets, searches, and some that are not scores at all."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import mcpbench
from mcpbench import InputError, analyze
from mcpbench.cli import main
from mcpbench.score_tables.read import read_scores
from tests.support.processes import ROOT

SAMPLES = ROOT / "tests" / "samples"
NAMES = ["forest", "linear", "tree"]


def long(score="accuracy", seed=0, gaps=(0.1, 0.05, 0), **counts):
    """A row for each algorithm and each combination of these columns' numbers."""
    index = pd.MultiIndex.from_product([NAMES, *map(range, counts.values())], names=["algorithm", *counts])
    frame = index.to_frame(index=False)
    noise = np.random.default_rng(seed).normal(0, 0.01, len(frame))
    return frame.assign(**{score: 0.7 + frame.algorithm.map(dict(zip(NAMES, gaps, strict=True))) + noise})


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def reading(result):
    return result.summary["details"]["reading"]


def warnings(result):
    return " ".join(warning["message"] for warning in result.summary["warnings"])


def test_folds_get_the_corrected_t_that_scikit_learn_publishes():
    result = analyze(SAMPLES / "moons_folds.csv")
    [pair] = [pair for pair in result.summary["pairs"] if (pair["a"], pair["b"]) == ("linear", "rbf")]
    assert -pair["diff"] / pair["se"] == pytest.approx(0.750, abs=5e-4)
    assert pair["p_raw"] == pytest.approx(2 * 0.227, abs=1e-3)  # published one-sided
    assert "independence" not in str(result.summary["warnings"])
    assert result.summary["details"]["advice"] is None


def test_independent_gives_the_test_of_blocks():
    frame = long(fold=10)
    blocks = analyze(frame.rename(columns={"fold": "block"})).summary
    assert analyze(frame, independent=True).summary["pairs"] == blocks["pairs"]
    assert analyze(frame).summary["pairs"][0]["se"] == pytest.approx(blocks["pairs"][0]["se"] * np.sqrt(1 + 10 / 9))
    both = analyze(long(dataset=3, fold=4), independent=True).summary
    assert (both["design"]["blocks"], both["across_datasets"]) == (12, None)


@pytest.mark.parametrize("saved_as", ["CSV", *slow("a frame", "CSV with its index", "CSV with a counter")])
def test_rows_that_are_merely_numbered_are_folds_unless_independent(tmp_path, saved_as):
    frame = long(fold=10)
    scores = frame.pivot(index="fold", columns="algorithm", values="accuracy").reset_index(drop=True)
    if saved_as != "a frame":
        label = "k" if saved_as == "CSV with a counter" else None
        scores.to_csv(tmp_path / "scores.csv", index=saved_as != "CSV", index_label=label)
        scores = tmp_path / "scores.csv"
    result = analyze(scores, higher_is_better=True)
    assert (reading(result)["kind"], reading(result)["folds"]) == ("folds", 10)
    assert result.summary["pairs"] == analyze(frame).summary["pairs"]
    independent = analyze(scores, higher_is_better=True, independent=True)
    assert independent.summary["pairs"] == analyze(frame, independent=True).summary["pairs"] != result.summary["pairs"]


def by_algorithm(frame, prefix):
    return frame.pivot(index="algorithm", columns=frame.columns[1], values="accuracy").add_prefix(prefix)


REPEATED = long(repeat=3, fold=5)
FOLDS = {
    "split": (long(split=5), 5),
    "repeats": (REPEATED, 5),
    "seeds": (long(seed_id=2, fold=4), 4),
    "numbered through the repeats": (REPEATED.assign(fold=REPEATED.fold + 5 * REPEATED["repeat"]), 5),
    "a seed for each fold": (long(fold=5).eval("seed = fold + 100"), 5),
    "caret": (
        REPEATED.assign(resample=[f"Fold{f}.Rep{r}" for r, f in REPEATED[["repeat", "fold"]].values]).drop(
            columns=["repeat", "fold"]
        ),
        5,
    ),
    "a column for each fold": (by_algorithm(long(fold=6), "fold "), 6),
    "one dataset": (long(dataset=1, fold=5), 5),
    "twenty": (long(fold=20), 20),
    "unmarked repeats": (long(fold=50), 10),
    "many, words to be one repeat": (long(repeat=1, fold=50), 50),
    "one split of many seeds": (long(seed_id=5).assign(split="test"), 5),
    "iterations": (long(iteration=5), 5),
    "iterations within runs": (long(run=2, iteration=5), 5),
    "numbered columns": (by_algorithm(long(fold=6), "cv"), 6),
    "named sites": (long(trial=3).replace({"trial": {0: "north", 1: "south", 2: "east"}}), None),
    "a column for each block": (by_algorithm(long(block=6), "block "), None),
    "blocks": (long(block=5), None),
}


@pytest.mark.parametrize("case", FOLDS)
def test_the_folds_of_one_cross_validation_are_counted(case):
    frame, folds = FOLDS[case]
    table = read_scores(frame)
    assert table.reading["folds"] == folds
    assert any("nothing marks repeats" in notice.message for notice in table.notices) == (
        case in ("twenty", "unmarked repeats")
    )


def test_demsars_table_gives_his_figures():
    path = SAMPLES / "demsar_2006_table6.csv"
    ranking = analyze(path, score="published_rank", higher_is_better=False).summary["across_datasets"]
    ranks = np.array(list(ranking["mean_ranks"].values()))
    assert ranks == pytest.approx([1.964, 2.0, 2.893, 3.143], abs=5e-4)
    assert ranking["critical_difference"] == pytest.approx(1.25, abs=0.005)
    published = pd.read_csv(path).pivot(index="algorithm", columns="dataset", values="published_rank").to_numpy()
    ties = np.mean([stats.tiecorrect(column) for column in published.T])  # his figure is not corrected for them
    assert ranking["friedman"]["statistic"] * ties == pytest.approx(9.28, abs=0.005)


def test_folds_do_not_count_as_datasets():
    """Each algorithm suits some datasets, by far more than the folds vary, but neither is better on average."""
    frame = long(dataset=5, fold=10, gaps=(0, 0, 0)).query("algorithm != 'tree'")
    frame["accuracy"] += (frame.algorithm == "forest") * frame.dataset.map(
        dict(enumerate([0.1, 0.08, 0.05, 0.04, -0.06]))
    )
    assert analyze(frame, independent=True).best == ["forest"]
    result = analyze(frame)
    assert (result.best, result.summary["recommendation"]["proven"]) == (["forest", "linear"], False)
    assert result.summary["across_datasets"]["mean_ranks"] == {"forest": 1.2, "linear": 1.8}


def test_datasets_in_different_units_are_ranked_not_averaged():
    scale = 2.0 ** np.arange(20)
    frame = pd.DataFrame({"dataset": range(20), "steady": scale, "lucky": scale * np.r_[[1.1] * 19, 0.5]})
    result = analyze(frame, higher_is_better=False)
    assert result.summary["means"]["lucky"] < result.summary["means"]["steady"]
    assert (result.recommended, result.best) == ("steady", ["steady"])


@pytest.mark.slow
def test_other_shapes_of_datasets():
    frame = long(dataset=8, fold=3)
    expected = analyze(frame).summary["across_datasets"]
    columns = frame.pivot(index=["algorithm", "dataset"], columns="fold", values="accuracy").add_prefix("fold ")
    means = frame.groupby(["algorithm", "dataset"], as_index=False).accuracy.mean()
    for table, keywords in [
        (columns, {}),
        (by_algorithm(means, "dataset "), {}),
        (frame.pivot(index=["dataset", "fold"], columns="algorithm", values="accuracy"), {}),
        (means.pivot(index="dataset", columns="algorithm").rename_axis("problem"), {"dataset": "Problem"}),
        (frame.sample(frac=1, random_state=0), {"block": ["dataset", "fold"]}),
    ]:
        assert analyze(table, higher_is_better=True, **keywords).summary["across_datasets"] == expected


def test_each_dataset_may_have_its_own_metric():
    frame = long("value", dataset=10).assign(metric=lambda f: np.where(f.dataset < 5, "auc", "log_loss"))
    frame.loc[frame.metric == "log_loss", "value"] = 1 - frame.value
    result = analyze(frame)
    assert result.summary["across_datasets"]["mean_ranks"] == {"forest": 1, "linear": 2, "tree": 3}
    assert "'log_loss' are negated" in warnings(result)
    with pytest.raises(InputError, match="one margin"):
        analyze(frame, margin=0.01)


@pytest.mark.parametrize("name", ["rmse", "test_neg_log_loss", *slow("MAE", "test_rmse", "neg_mean_squared_error")])
def test_of_negated_losses_the_one_nearest_zero_wins(name):
    frame = long(name, fold=10).assign(**{name: lambda f: f[name] - 1})
    assert analyze(frame).best == analyze(frame, higher_is_better=True).best == ["forest"]
    with pytest.raises(InputError, match=r"negated loss|higher is better"):
        analyze(frame, higher_is_better=False)


def test_a_loss_that_can_be_negative_needs_its_direction():
    frame = long("loss", fold=10).eval("loss = loss - 1")
    with pytest.raises(InputError, match=r"all negative.*--higher-is-better or --lower-is-better"):
        analyze(frame)
    result = analyze(frame, higher_is_better=False)
    assert (result.best, "the most negative wins" in warnings(result)) == (["tree"], True)


@pytest.mark.parametrize("header", [None, "metric", "name", "block"])
def test_metrics_are_not_blocks(header):
    rows = pd.Index(["F1", "Accuracy", "AUC"], name=header)
    frame = pd.DataFrame({"forest": [0.81, 0.9, 0.95], "linear": [0.71, 0.81, 0.84]}, rows)
    with pytest.raises(InputError, match=r"[Mm]etrics are not blocks"):
        analyze(frame, higher_is_better=True)


def test_one_metric_of_several_is_chosen_and_labels_like_r2_are_blocks():
    frame = pd.concat([long("value", fold=5).assign(metric="f1"), long("value", fold=5).assign(metric="brier")])
    assert (analyze(frame, score="f1").recommended, analyze(frame, score="brier").recommended) == ("forest", "tree")
    assert (
        read_scores(
            REPEATED.assign(repeat="r" + REPEATED["repeat"].astype(str), fold="f" + REPEATED.fold.astype(str))
        ).reading["folds"]
        == 5
    )


def test_predictions_are_sent_to_compare():
    rng = np.random.default_rng(0)
    labels = pd.DataFrame(rng.integers(0, 2, (1500, 3)), columns=["y", "prod", "challenger"])
    chances = labels.assign(prod=rng.random(1500), challenger=rng.random(1500))
    words = labels.replace({0: "no", 1: "yes"})
    for frame in (
        labels,
        chances,
        words,
        chances.rename(columns={"y": "churned"}),
        labels + rng.random((1500, 3)),
        labels.assign(fold=labels.index % 5),
    ):
        with pytest.raises(InputError, match="mcpbench compare"):
            analyze(frame)
    assert "mcpbench compare" in warnings(analyze(labels[:50].add_prefix("m_"), higher_is_better=True))
    assert read_scores(pd.DataFrame(rng.random((9, 3)), columns=list("xyz"))).names == ("x", "y", "z")


def search(**settings):
    grid = {"max_depth": [1, 3, None], "criterion": ["gini", "entropy"]}
    grid_search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, refit=False, **settings)
    return pd.DataFrame(grid_search.fit(*make_classification(80, random_state=0)).cv_results_)


def test_a_search_is_read_live_or_saved(tmp_path):
    results = search(return_train_score=True)
    results.to_csv(tmp_path / "s.csv")
    expected = dict(zip(results.params.map(str), results.mean_test_score, strict=True))
    for source in (results, tmp_path / "s.csv", pd.read_csv(tmp_path / "s.csv")):
        summary = analyze(source).summary
        assert summary["means"] == pytest.approx(expected)
        assert (summary["higher_is_better"], summary["details"]["reading"]["folds"]) == (True, 5)
    assert "criterion=gini, max_depth=3" in analyze(results.drop(columns="params")).summary["means"]
    results.loc[0, "split2_test_score"] = np.nan
    result = analyze(pd.concat([results, results[-1:]]))
    assert (len(result.summary["means"]), str(results.params[0]) in warnings(result)) == (6, True)


@pytest.mark.slow
def test_a_search_by_several_metrics_needs_one_chosen():
    results = search(scoring={"acc": "accuracy", "brier": "neg_brier_score"}, cv=3)
    with pytest.raises(InputError, match=r"'acc', 'brier'. Choose one with --score"):
        analyze(results)
    assert analyze(results, score="mean_test_brier").recommended == str(
        results.params[results.mean_test_brier.idxmax()]
    )


def benchmark_file():
    """Shaped like an AutoML benchmark's results: failed jobs, and a result that is either of two metrics."""
    frame = long("acc", task=12, fold=4).rename(columns={"algorithm": "framework"})
    frame = frame.assign(id="t/" + frame.task.astype(str), seed=frame.index, duration=frame.acc * 99, params=None)
    frame = frame.assign(auc=(frame.acc + 0.1).where(frame.task < 6), logloss=(1 - frame.acc).where(frame.task >= 6))
    frame = frame.assign(result=frame.auc.fillna(frame.logloss), task=frame.task.map("abcdefghijkl".__getitem__))
    failed = (frame.framework == "tree") & ((frame.task == "c") | ((frame.task == "e") & (frame.fold == 0)))
    frame.loc[failed, ["result", "acc", "auc", "logloss"]] = np.nan
    frame["models"] = (frame.fold + 10).where(~failed)  # a count, though named like the algorithms' column
    return frame


@pytest.mark.slow
def test_a_benchmarks_file_is_read_with_the_flags_that_its_refusal_names(tmp_path):
    benchmark_file().to_csv(tmp_path / "s.csv", index=False)

    def invoke(flags):
        return CliRunner().invoke(
            main, ["analyze", str(tmp_path / "s.csv"), "--out", str(tmp_path / "out"), *flags.split()]
        )

    for flags, words in [
        ("", "--algorithm, --score, --block and --dataset"),
        ("--algorithm framework", "several score columns"),
        ("--score acc", "--algorithm"),
        ("--algorithm framwork", "Did you mean 'framework'?"),
        ("--algorithm framework --score framework", "cannot be both"),
        ("--algorithm framework --score result --higher-is-better", "'auc' on some rows"),
    ]:
        done = invoke(flags)
        assert (done.exit_code, words in done.output) == (2, True), done.output
    done = invoke("--algorithm framework --score acc --dataset task --block fold,seed")
    assert done.exit_code == 0
    assert "'c' has no score for 'tree'" in done.output
    assert "fewer scores than others on 'e'" in done.output
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["design"]["blocks"], summary["best"]) == (11, ["forest"])


def test_an_archives_file_needs_only_its_score_chosen():
    frame = long(dataset_name=10, iteration=3).rename(columns={"algorithm": "classifier_name"})
    frame = frame.assign(archive_name="2018", precision=1 - frame.accuracy, iteration=frame.iteration * 1.0)
    with pytest.raises(InputError, match="--score"):
        analyze(frame)
    with pytest.raises(InputError, match="Choose it with --algorithm"):
        analyze(frame.rename(columns={"classifier_name": "network"}), score="accuracy")
    result = analyze(frame, score="accuracy")
    assert (result.best, reading(result)["columns"], result.summary["warnings"]) == (["forest"], ["dataset_name"], [])


@pytest.mark.parametrize("column", ["fold", "dataset"])
def test_two_spellings_of_a_name_are_named(column):
    frame = long(**{column: 6})
    frame.loc[0, "algorithm"] = "FOREST"
    with pytest.raises(InputError, match="'FOREST', 'forest' differ only by case"):
        analyze(frame)


def test_too_few_whole_datasets_are_refused():
    with pytest.raises(InputError, match="has 1: '1' has no score for 'tree'"):
        analyze(long(dataset=2)[:-1])


@pytest.mark.slow
def test_a_folder_of_runs_is_a_table_of_datasets(tmp_path):
    def stored(name, table, means, **changes):
        folder = shutil.copytree(ROOT / "tests" / "formats" / "3", tmp_path / name)
        summary, record = (json.loads((folder / f"{file}.json").read_text()) for file in ("summary", "run"))
        summary |= {
            "means": means,
            "failed": {},
            "warnings": [],
            "metric": "error",
            "higher_is_better": False,
        } | changes
        summary["verdict"]["leaderboard"] = [{"algorithm": name} for name in (*means, *summary["failed"])]
        summary["details"]["data"]["path"] = record["data"]["digest"] = table
        record["outline"]["started"] = name
        (folder / "summary.json").write_text(json.dumps(summary))
        (folder / "run.json").write_text(json.dumps(record))

    stored("0", "one", {"a": 0.9, "b": 0.1})
    stored("1", "one", {"a": 0.1, "b": 0.2, "c": 0.3})
    with pytest.raises(InputError, match="all on one table"):
        analyze(tmp_path)
    stored("2", "two", {"a": 0.9, "b": 0.8}, metric="roc_auc", higher_is_better=True)
    stored("3", "three", {"a": 0.1, "b": 0.15}, blocks={"means": {"a": 0.3, "b": 0.2}})
    stored("4", "four", {"a": 0.3}, failed={"b": "no memory"})
    for _ in range(2):  # the first analysis is then in the folder too
        result = mcpbench.analyze(tmp_path, out=tmp_path / "all")
        assert result.summary["across_datasets"]["mean_ranks"] == {"a": 1, "b": 2}
    assert result.tables["scores"].train.unique().tolist() == ["1", "2", "3"]
    assert all(
        words in warnings(result) for words in ("'0' were left out", "left out: 'c'", "'4' has no score for 'b'")
    )
    with pytest.raises(InputError, match="Leave out --score"):
        analyze(tmp_path, score="f1")


@pytest.mark.parametrize(("name", "block"), [("kfold", None), ("outer_fold", None), ("my fold (a)", "my fold (a)")])
def test_a_column_named_as_folds_in_any_way_gets_the_corrected_test(name, block):
    frame = long(fold=10)
    assert (
        analyze(frame.rename(columns={"fold": name}), block=block).summary["pairs"] == analyze(frame).summary["pairs"]
    )
