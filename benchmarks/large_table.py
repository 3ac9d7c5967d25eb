"""A run and an export on all of a large table, against a plain LightGBM script and five-fold cross-validation.

python benchmarks/large_table.py PROMOTIONS.parquet [FOLDS]

A fortieth of the rows are held out first, and neither side sees them. The run has two workers, as has cross-validation.
The script's one fit and the export each have both cores. The five folds cost the same, so to save time only
FOLDS of them can be fitted, and their time is scaled up.
"""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

TARGET, LEAK = "on_display", "mailer_location"
TEXT = ["department", "brand", "product_category"]
LEAVES = [255, 2000]


def read(path: Path | str) -> tuple[pd.DataFrame, pd.Series]:
    import pyarrow.parquet as pq

    columns = [name for name in pq.read_schema(path).names if name != LEAK]
    X = pq.read_table(path, columns=columns, read_dictionary=TEXT).to_pandas()
    return X, X.pop(TARGET)


def fit_script(folder: str, leaves: str) -> None:
    import joblib
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(num_leaves=int(leaves), n_jobs=2, verbose=-1).fit(*read(Path(folder, "train.parquet")))
    joblib.dump(model, Path(folder, "script.joblib"))


def validation_script(folder: str, fitted: str) -> None:
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import StratifiedKFold, cross_validate

    X, y = read(Path(folder, "train.parquet"))
    folds = list(islice(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y), int(fitted)))
    for leaves in LEAVES:
        model = LGBMClassifier(num_leaves=leaves, n_jobs=1, verbose=-1)
        print(cross_validate(model, X, y, cv=folds, scoring="neg_log_loss", n_jobs=2)["test_score"].mean())


def hold_out(source: str, scratch: Path) -> None:
    import pyarrow.parquet as pq

    table = pq.read_table(source)
    held = np.random.default_rng(0).random(len(table)) < 1 / 40
    pq.write_table(table.filter(~held), scratch / "train.parquet")
    pq.write_table(table.filter(held), scratch / "held.parquet")


def held_out_losses(scratch: Path, name: str) -> np.ndarray:
    import joblib

    X, y = read(scratch / "held.parquet")
    chance = joblib.load(scratch / f"{name}.joblib").predict_proba(X)[:, 1]
    return -np.log(np.where(y, chance, 1 - chance))


def main(scratch: Path, source: str, folds: str = "5") -> None:
    from measure import measure, run

    hold_out(source, scratch)
    config = {
        "data": {"path": str(scratch / "train.parquet"), "target": TARGET, "exclude": [LEAK], "split": "random"},
        "metric": "log_loss",
        "algorithms": {"lightgbm": {"grid": {"num_leaves": LEAVES}}},
        "final": {"train_rows": "all"},
    }
    ours = run(config, scratch / "run", "--workers", 2, "--no-prefect")
    verdict = json.loads((scratch / "run" / "summary.json").read_text())["verdict"]
    print(f"run: {ours}\n{verdict['outcome']}: {verdict['recommended']} at {verdict['train_rows']:,} rows", flush=True)
    export = measure("-m", "mcpbench", "export", scratch / "run", "--model", scratch / "export.joblib")
    script = measure(__file__, "fit", scratch, next(n for n in LEAVES if str(n) in verdict["recommended"]))
    print(f"export: {export}\nscript: {script}")
    for name, peak in (("The run's largest process", ours.others_mb), ("The export", export.driver_mb)):
        print(f"{name} against the script, peak memory: {peak / script.driver_mb:.2f}")
    exported, plain = (held_out_losses(scratch, name) for name in ("export", "script"))
    error = np.std(exported - plain) / np.sqrt(len(plain))
    print(f"Held-out log loss: export {exported.mean():.5f}, script {plain.mean():.5f} (+-{error:.5f})", flush=True)
    theirs = measure(__file__, "validate", scratch, folds).cpu_seconds * 5 / int(folds)
    print(f"cross_validate: {theirs:.0f} CPU s. The run against it: {ours.cpu_seconds / theirs:.2f}")


if __name__ == "__main__":
    if script := {"fit": fit_script, "validate": validation_script}.get(sys.argv[1]):
        script(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), *sys.argv[1:])
