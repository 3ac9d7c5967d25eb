"""Exported models against plain scripts, on rows of two real tables that neither was trained on.

OMP_NUM_THREADS=1 python benchmarks/simulations/against_peers.py BANK.csv.gz BEMTPL97.parquet

Each random quarter of a table is held out in turn. The run gets the rest, with the split left to it.
"""

import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import make_scorer, mean_poisson_deviance
from sklearn.model_selection import KFold, StratifiedKFold, TunedThresholdClassifierCV

import mcpbench

QUIET = {"verbose": -1, "n_jobs": 1}


def quarters(
    table: pd.DataFrame, predicted: list[str], **settings: Any
) -> Iterator[tuple[np.ndarray, np.ndarray, dict]]:
    """Yield the training rows, the held-out rows, and each named algorithm's exported predictions for the latter."""
    for train, test in KFold(4, shuffle=True, random_state=0).split(table):
        with tempfile.TemporaryDirectory() as folder:
            result = mcpbench.run(table.iloc[train], feature_tests=False, no_prefect=True, out=folder, **settings)
            yield train, test, {name: result.model(name).predict(table.iloc[test]) for name in predicted}


def with_categories(features: pd.DataFrame) -> pd.DataFrame:
    return features.apply(lambda column: column.astype(float if column.dtype.kind in "if" else "category"))


def cost(bought: np.ndarray, called: np.ndarray) -> float:
    return float(np.mean(np.where(bought == called, 0, np.where(bought, 9, 1))))


def thresholds(bank: pd.DataFrame) -> None:
    X = with_categories(bank.drop(columns="y"))
    y = (bank["y"] == "yes").to_numpy()
    settings = {"target": "y", "costs": {"yes": {"no": 9}}, "algorithms": ["lightgbm", "naive_bayes"]}
    for train, test, ours in quarters(bank, ["lightgbm"], **settings):
        folds = StratifiedKFold(shuffle=True, random_state=0)  # unshuffled, its default fails on this sorted table
        scorer = make_scorer(cost, greater_is_better=False)
        peer = TunedThresholdClassifierCV(LGBMClassifier(**QUIET), scoring=scorer, cv=folds)
        peer.fit(X.iloc[train], y[train])
        own, tuned, plain = (
            cost(y[test], called)
            for called in (ours["lightgbm"] == "yes", peer.predict(X.iloc[test]), peer.estimator_.predict(X.iloc[test]))
        )
        print(f"bank: cost {own:.4f}, {own / tuned:.4f} of the tuned peer's, {own / plain:.3f} of a cut at 50%")


def counts(claims: pd.DataFrame) -> None:
    others = ["id", "claim", "amount", "average"]
    X = with_categories(claims.drop(columns=[*others, "nclaims", "expo"]))
    design = sm.add_constant(pd.get_dummies(X, drop_first=True).astype(float))
    y, exposure = (claims[name].to_numpy(float) for name in ("nclaims", "expo"))
    names = ["linear", "lightgbm"]
    settings = {"target": "nclaims", "exposure": "expo", "metric": "poisson_deviance", "exclude": others}
    totals = dict.fromkeys(names, 0.0)
    for train, test, ours in quarters(claims, names, algorithms=names, **settings):
        glm = sm.GLM(y[train], design.iloc[train], sm.families.Poisson(), exposure=exposure[train]).fit()
        booster = LGBMRegressor(objective="poisson", **QUIET)
        booster.fit(X.iloc[train], y[train] / exposure[train], sample_weight=exposure[train])
        for name, rates in zip(names, (glm.predict(design.iloc[test]), booster.predict(X.iloc[test])), strict=True):
            peer = rates * exposure[test]
            ratio = mean_poisson_deviance(y[test], ours[name]) / mean_poisson_deviance(y[test], peer)
            shares = (predicted.sum() / y[test].sum() for predicted in (ours[name], peer))
            print(f"claims, {name}: deviance {ratio:.5f} of the peer's;", "total {:.4f}, peer's {:.4f}".format(*shares))
            totals[name] += ours[name].sum() / y.sum()
    print("claims, total over the four quarters:", {name: round(float(total), 4) for name, total in totals.items()})


if __name__ == "__main__":
    thresholds(pd.read_csv(sys.argv[1], sep=";").drop(columns="duration"))
    counts(pd.read_parquet(sys.argv[2]))
