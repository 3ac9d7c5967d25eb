"""A table with every awkward kind of column, and an environment that holds only what a bundle requires."""

import venv
from importlib.metadata import distribution

import numpy as np
import pandas as pd
from packaging.requirements import Requirement

QUICK = {
    "design": {"blocks": 2, "train_rows": 100, "test_rows": 50, "curves": False},
    "feature_tests": False,
    "split": "random",
    "ordinal": {"size": ["S", "M", "L"]},
    "categorical": ["store"],
}
ALGORITHMS = {
    "lightgbm": {"params": {"n_estimators": 12}},
    "xgboost": {"params": {"n_estimators": 12}},
    "catboost": {"params": {"n_estimators": 12}},
    "boosting": {"params": {"max_iter": 12}},
    "forest": {"params": {"n_estimators": 8}},
    "linear": {},
}


def orders(rows=900, seed=0):
    """Return features with gaps, and targets that depend on each: `state`, `grade`, `amount` and `claims`."""
    rng = np.random.default_rng(seed)
    days = rng.integers(700, size=rows)
    frame = pd.DataFrame(
        {
            "home town": rng.choice(["Oslo", "Tromsø", "Bergen", "Bodø"], rows),
            "größe [m]": rng.normal(size=rows),
            "ratio": rng.random(rows).astype(np.float32),
            "size": rng.choice(["S", "M", "L"], rows),
            "store": pd.array(rng.choice([7, 12, 40], rows), "Int64"),
            "member": pd.array(rng.random(rows) < 0.5, "boolean"),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).date,
            "at": pd.Timestamp("2024-01-01", tz="Europe/Oslo") + pd.to_timedelta(rng.integers(10**7, size=rows), "s"),
            "noise": rng.integers(100, size=rows),
            "years": rng.uniform(0.1, 2, rows),
        }
    )
    score = frame["größe [m]"] + frame["ratio"] + (days > 350) + (frame["at"].dt.month > 2) + rng.normal(size=rows) / 2
    for name, level in {"home town": "Tromsø", "size": "M", "store": 12, "member": True}.items():
        score += (frame[name] == level).astype(float)
    for name in frame.columns[:-2]:
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    targets = {
        "state": np.where(score > 3.8, "fraud", "legit"),  # the rarer class sorts first
        "grade": np.digitize(score, [2.5, 4]) * 5,
        "amount": score,
        "claims": rng.poisson(np.exp(score / 3) * frame["years"]),
    }
    return frame, targets


def new_orders():
    """Return rows with levels that training lacked, beside the usual gaps."""
    frame = orders(80, seed=1)[0]
    frame.loc[::7, "home town"] = "Lund"
    frame.loc[::9, "size"] = "XL"
    frame.loc[::11, "store"] = 99
    return frame


def run_on_orders(run, target, algorithms, **settings):
    frame, targets = orders()
    settings = QUICK | {"final": False} | settings
    return run(frame.assign(y=targets[target]), target="y", algorithms=algorithms, **settings)


def environment(requirements, folder):
    """Make an environment with just the pinned packages, linked from this one so that nothing is downloaded."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for line in requirements.splitlines():
        if not line.startswith("#"):
            required = Requirement(line)
            installed = distribution(required.name)
            assert str(required.specifier) == f"=={installed.version}"
            for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(installed.locate_file(name))
    return folder / "bin" / "python"
