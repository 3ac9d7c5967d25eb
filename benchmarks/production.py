"""Periods, weights and the fewest features on real tables. The first two are held against plain scikit-learn.

    python benchmarks/production.py flights FLIGHTS.parquet OUT     # nycflights13's flights
    python benchmarks/production.py insurance BEMTPL97.parquet OUT  # CASdatasets' beMTPL97
    python benchmarks/production.py adult ADULT.parquet OUT

The runs' folders are left under OUT, and a second call resumes them.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import mcpbench
from mcpbench.commands.result import Result

QUICK = {
    "design": {"blocks": 5, "train_rows": 2000, "test_rows": 2000, "curves": False},
    "feature_tests": False,
    "workers": 1,
    "no_prefect": True,
}
BOTH = ["boosting", "linear"]


def flights(path: Path, out: Path) -> None:
    """Will a flight arrive over 15 minutes late? On random folds, the date tells a model that day's weather."""
    numbers, names = ["month", "day", "sched_dep_time", "sched_arr_time", "distance"], ["carrier", "origin", "dest"]
    table = pd.read_parquet(path).dropna(subset="arr_delay").reset_index(drop=True)
    X, late = table[numbers + names].astype(dict.fromkeys(names, "category")), table.arr_delay > 15
    when = table.time_hour.dt.tz_convert("America/New_York")
    settings = QUICK | {"target": "late", "metric": "roc_auc", "algorithms": BOTH}
    show("Random folds", mcpbench.run(X.assign(late=late), final={"folds": 5}, out=out / "random", **settings))
    result = mcpbench.run(
        X.assign(late=late, when=when), time="when", final={"periods": "1 month"}, segments=["origin", "carrier"],
        out=out / "monthly", **settings,
    )  # fmt: skip
    show("By month", result)
    scores = result.tables["final"].query("metric == 'roc_auc'").pivot(index="test", columns="algorithm")["value"]

    columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), names))
    models = [
        HistGradientBoostingClassifier(early_stopping=False, random_state=0),
        make_pipeline(columns, LogisticRegression(max_iter=1000)),
    ]
    gaps = []
    for month in range(13 - len(scores), 13):
        past, now = table.month < month, table.month == month
        chances = (model.fit(X[past], late[past]).predict_proba(X[now])[:, 1] for model in models)
        gaps.append(np.subtract(*(metrics.roc_auc_score(late[now], p) for p in chances)))
    for label, leads in (("mcpbench", (scores.boosting - scores.linear).to_numpy()), ("script", np.array(gaps))):
        print(f"Boosting's lead by month, {label}: {leads.round(4)}, mean {leads.mean():+.4f}")


def insurance(path: Path, out: Path) -> None:
    """Every stored score of the final, against scikit-learn's on the exported predictions."""
    settings = QUICK | {"target": "claim", "metric": "log_loss", "exclude": ["id", "nclaims", "amount", "average"]}
    algorithms = ["lightgbm", "linear", "naive_bayes"]
    result = mcpbench.run(
        path, weight="expo", segments=["coverage", "ageph"], algorithms=algorithms, costs={"1": {"0": 8}},
        final={"folds": 5}, out=out / "insurance", **settings,
    )  # fmt: skip
    show("Weighted", result)
    stored = result.tables["final"].set_index(["algorithm", "test", "metric"])["value"]
    exposure, differences = pd.read_parquet(path)["expo"].to_numpy(), []
    for (name, fold), rows in result.predictions().groupby(["algorithm", "fold"]):
        sides = rows.actual.astype(int), rows.predicted.astype(int), rows.p_1
        weighted, plain = by_scikit_learn(*sides, exposure[rows.row]), by_scikit_learn(*sides, None)
        for metric, value in stored.sort_index()[name, fold].items():
            differences.append((metric, abs(value - weighted[metric]), abs(value - plain[metric])))
    print(f"Largest differences among {len(differences)} scores:")
    print(pd.DataFrame(differences, columns=["metric", "weighted", "unweighted"]).groupby("metric").max())


def by_scikit_learn(y: pd.Series, predicted: pd.Series, p: pd.Series, weights: np.ndarray | None) -> dict[str, float]:
    counts = metrics.confusion_matrix(y, predicted, sample_weight=weights)
    return {
        "error": metrics.zero_one_loss(y, predicted, sample_weight=weights),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, predicted, sample_weight=weights),
        "f1": metrics.f1_score(y, predicted, sample_weight=weights),
        "cost": (counts[0, 1] + 8 * counts[1, 0]) / counts.sum(),
        "roc_auc": metrics.roc_auc_score(y, p, sample_weight=weights),
        "average_precision": metrics.average_precision_score(y, p, sample_weight=weights),
        "log_loss": metrics.log_loss(y, p, sample_weight=weights),
        "brier": metrics.brier_score_loss(y, p, sample_weight=weights),
    }


def adult(path: Path, out: Path) -> None:
    settings = {"target": "income", "algorithms": BOTH, "margin": 0.01, "minimal_features": ["boosting"]}
    print(mcpbench.run(path, out=out / "adult", workers=1, no_prefect=True, **settings).summary["minimal_features"])


def show(label: str, result: Result) -> None:
    final, proven = result.summary["final"], result.summary["recommendation"]["proven"]
    print(f"{label}: {final['leader']} leads, {'proven' if proven else 'not proven'}. {final['means']}")
    for gap in final["gaps"]:
        print(f"  over {gap['algorithm']}: {gap['gap']:.4f} ({gap['low']:.4f} to {gap['high']:.4f})", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        {"flights": flights, "insurance": insurance, "adult": adult}[sys.argv[1]](*map(Path, sys.argv[2:]))
