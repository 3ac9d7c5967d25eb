"""What a run with a final costs, against the same run without racing and against scikit-learn's `cross_validate`.

python benchmarks/final_cost.py race FLIGHTS.parquet [wide]   twelve LightGBM settings, raced and not
python benchmarks/final_cost.py million ROWS [wide]           the twelve on a long table, against a five-fold script
python benchmarks/final_cost.py four [forest]                 the CPU of four models on 60,000 rows, against the same
python benchmarks/final_cost.py adult                         the wall time of a short run, against such a script

Everything runs on two processes. The script reads the table, fits each candidate on five folds and prints the means.
"""

import json
import statistics
import sys
import tempfile
from itertools import product
from pathlib import Path

GRIDS = {
    "close": {"num_leaves": [7, 31, 127], "learning_rate": [0.03, 0.1], "min_child_samples": [20, 200]},
    "wide": {"num_leaves": [7, 31, 127], "learning_rate": [0.01, 0.03, 0.1, 0.3]},
}
ADULT = Path(__file__).parents[1] / "mcpbench" / "datasets" / "adult.parquet"
FOUR = {
    "quick": ["linear", "boosting", "lightgbm", "xgboost"],
    "forest": ["linear", "forest", "boosting", "lightgbm"],
}
PAIRS = 5


def plain_model(name: str) -> object:
    """Return the model that a short script would use for one of our presets."""
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_jobs=1, enable_categorical=True)
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    text = make_column_selector(dtype_include="category")
    if name == "linear":
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), text), remainder=numbers)
        return make_pipeline(columns, LogisticRegression(max_iter=1000))
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = RandomForestClassifier() if name == "forest" else HistGradientBoostingClassifier(early_stopping=False)
    return make_pipeline(make_column_transformer((codes, text), remainder="passthrough"), model)


def script(which: str, path: str, target: str, rows: str) -> None:
    import pandas as pd
    from sklearn.model_selection import cross_validate

    y = (X := pd.read_parquet(path).sample(int(rows), random_state=0)).pop(target)
    for name in {"joined", "seen"} & set(X):
        X[name] = pd.to_datetime(X[name]).astype("datetime64[s]").astype("int64")
    X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
    if grid := GRIDS.get(which):
        from lightgbm import LGBMClassifier

        settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        models = [LGBMClassifier(**one, n_jobs=1, verbose=-1) for one in settings]
    else:
        models = list(map(plain_model, which.split(",")))
    print([cross_validate(model, X, y, cv=5, n_jobs=2)["test_score"].mean() for model in models])


def timed_run(config: dict[str, object], out: Path) -> tuple["Cost", dict]:
    cost = run(config, out, "--workers", 2, "--no-prefect")
    return cost, json.loads((out / "summary.json").read_text())


def race(scratch: Path, flights: str, grid: str = "close") -> None:
    import pandas as pd

    data = {"path": flights, "target": "arr_delay", "exclude": ["dep_time", "dep_delay", "arr_time", "air_time"]}
    config = {"data": data, "algorithms": {"lightgbm": {"grid": GRIDS[grid]}}, "feature_tests": False}
    # The second run resumes the first and adds the fits that it spared, so both pay alike for those that they share.
    found = []
    for racing in (True, False):
        _, summary = timed_run(config | {"final": {"race": racing}}, scratch / "run")
        fits = pd.read_parquet(scratch / "run" / "tables" / "final.parquet").query("metric == 'rmse'")
        found.append((fits.fit_seconds + fits.predict_seconds).sum())
        leader, proven = summary["final"]["leader"], summary["recommendation"]["proven"]
        print(f"race: {racing}, {len(fits)} fits, {found[-1]:.0f} s, leader {leader}, proven: {proven}", flush=True)
    print(f"Raced against unraced: {found[0] / found[1]:.2f}")


def million(scratch: Path, rows: str, grid: str = "close") -> None:
    data = write_table(scratch / "table", int(float(rows)))
    config = {
        "data": {"path": str(data), "target": "y"},
        "algorithms": {"lightgbm": {"grid": GRIDS[grid]}},
        "feature_tests": False,
    }
    ours, summary = timed_run(config, scratch / "run")
    final = summary["final"]
    folds = [row["test_sets"] for row in summary["verdict"]["leaderboard"]]
    print(
        f"mcpbench: {ours.cpu_seconds:.0f} CPU s, {final['train_rows']:,} training rows, folds played {folds}",
        flush=True,
    )
    theirs = measure(__file__, "script", grid, data, "y", final["train_rows"] * 5 // 4)
    print(f"cross_validate: {theirs.cpu_seconds:.0f} CPU s. Ratio: {ours.cpu_seconds / theirs.cpu_seconds:.2f}")


def four(scratch: Path, which: str = "quick") -> None:
    data = write_table(scratch / "table", 60_000)
    config = {"data": {"path": str(data), "target": "y"}, "algorithms": FOUR[which], "feature_tests": False}
    ratios = []
    for pair in range(3):
        theirs = measure(__file__, "script", ",".join(FOUR[which]), data, "y", 60_000).cpu_seconds
        ours = timed_run(config, scratch / f"run-{pair}")[0].cpu_seconds
        ratios.append(ours / theirs)
        print(f"cross_validate {theirs:.1f} CPU s, mcpbench {ours:.1f}", flush=True)
    print(f"Median {statistics.median(ratios):.2f}x, from {min(ratios):.2f} to {max(ratios):.2f}")


def adult(scratch: Path) -> None:
    config = {"data": {"path": str(ADULT), "target": "income"}, "algorithms": ["linear", "boosting"]}
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(PAIRS):  # in turn, since a shared machine's speed drifts
        theirs = measure(__file__, "script", "linear,boosting", ADULT, "income", 45_222).seconds
        for tests, found in ratios.items():
            ours = timed_run(config | {"feature_tests": tests}, scratch / f"run-{pair}-{tests}")[0].seconds
            found.append(ours / theirs)
            print(f"script {theirs:.1f} s, mcpbench {ours:.1f} s with feature_tests: {tests}", flush=True)
    for tests, found in ratios.items():
        print(
            f"feature_tests: {tests}. Median {statistics.median(found):.2f}x, from {min(found):.2f} to {max(found):.2f}"
        )


if __name__ == "__main__":
    if sys.argv[1] == "script":
        script(*sys.argv[2:])
    else:
        from measure import Cost, measure, run
        from tables import write_table

        with tempfile.TemporaryDirectory() as folder:
            cases = {"race": race, "million": million, "four": four, "adult": adult}
            cases[sys.argv[1]](Path(folder), *sys.argv[2:])
