"""A run with a budget against FLAML and an Optuna script: the same rows, cores and time, scored on held-out rows.

    pip install flaml
    python benchmarks/automl/run.py DATA OUT [--seeds 0 1 2] [--seconds 300] [--rows 60000] [--tables adult bank]

DATA is a folder with the files that real_tables.py names. Each result is added to OUT/results.jsonl as it comes, and
a second call skips those that are there. Nothing else should use the machine meanwhile.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from peers import CORES, PEERS
from real_tables import TABLES, TARGET, Sample, sample
from sklearn.metrics import log_loss, root_mean_squared_error

OURS = "mcpbench"


def ours(rows: Sample, seconds: float, seed: int, folder: Path) -> tuple[Any, dict[str, Any]]:
    """Run the two commands. The held-out rows are a random sample, so the run is told that its split is random."""
    folder.mkdir(parents=True, exist_ok=True)
    rows.train.to_parquet(table := folder / "table.parquet")
    command = [sys.executable, "-m", "mcpbench"]
    flags = {"target": TARGET, "metric": rows.metric, "split": "random", "budget": seconds, "seed": seed}
    flags |= {"workers": CORES, "out": folder / "run"}
    start = time.perf_counter()
    subprocess.run([*command, "run", table, "--no-prefect", *(f"--{k}={v}" for k, v in flags.items())], check=True)
    exporting = time.perf_counter()
    subprocess.run([*command, "export", folder / "run", "--model", folder / "model.joblib"], check=True)
    summary = json.loads((folder / "run" / "summary.json").read_text())
    facts = {"seconds": exporting - start, "export_seconds": time.perf_counter() - exporting}
    facts |= {"recommended": summary["recommended"], "reported": summary["means"][summary["recommended"]]}
    return joblib.load(folder / "model.joblib"), facts


def score(contender: str, rows: Sample, seconds: float, seed: int, folder: Path) -> dict[str, Any]:
    start = time.perf_counter()
    if contender == OURS:
        model, facts = ours(rows, seconds, seed, folder)
    else:
        model = PEERS[contender](rows.train.drop(columns=TARGET), rows.train[TARGET], rows.metric, seconds, seed)
        facts = {"seconds": time.perf_counter() - start}
    X, y = rows.held_out.drop(columns=TARGET), rows.held_out[TARGET]
    if rows.metric == "rmse":
        return facts | {"loss": root_mean_squared_error(y, model.predict(X))}
    return facts | {"loss": log_loss(y, model.predict_proba(X))}


def show(results: pd.DataFrame) -> None:
    losses = results.pivot(index=["seed", "table"], columns="contender", values="loss")
    seconds = results.pivot(index=["seed", "table"], columns="contender", values="seconds")
    peers = [peer for peer in PEERS if peer in losses and OURS in losses]
    ratios = pd.DataFrame({f"ours / {peer}": losses[OURS] / losses[peer] for peer in peers}, index=losses.index)
    print(pd.concat([losses, ratios, seconds.add_suffix(" s").round()], axis=1).round(4).to_string())
    for column, ratio in ratios.items():
        for seed, own in ratio.dropna().groupby("seed"):
            print(f"seed {seed}, {column}: at most 1 on {(own <= 1).sum()} of {len(own)}, and at worst {own.max():.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--rows", type=int, default=60_000)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--contenders", nargs="*", choices=[OURS, *PEERS], default=[OURS, *PEERS])
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    file = given.out / "results.jsonl"
    results = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    sizes = {"budget": given.seconds, "rows": given.rows}
    for seed in given.seeds:
        for table in given.tables:
            for contender in given.contenders:
                case = {"seed": seed, "table": table, "contender": contender, **sizes}
                if not any(case.items() <= result.items() for result in results):
                    rows = sample(given.data, table, given.rows, seed)
                    folder = given.out / f"{table}-{given.rows}-{given.seconds:g}s-{seed}"
                    results.append(case | score(contender, rows, given.seconds, seed, folder))
                    with file.open("a") as lines:
                        print(json.dumps(results[-1]), file=lines)
    show(pd.DataFrame([result for result in results if sizes.items() <= result.items()]))


if __name__ == "__main__":
    main()
