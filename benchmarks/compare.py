"""`mcpbench compare`: how often it names a false winner, and what it costs against reading the columns.

OMP_NUM_THREADS=1 python benchmarks/compare.py errors [DRAWS]
OMP_NUM_THREADS=1 python benchmarks/compare.py thresholds [DRAWS]
OMP_NUM_THREADS=1 python benchmarks/compare.py quantities [DRAWS]
python benchmarks/compare.py cost [ROWS]      100 million rows take 4 GB of disk
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from measure import measure
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.portable.rules import Threshold
from mcpbench.stats.intervals.fixed_models import clipped_name, has_outlier
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.trained.judge import model_scores
from mcpbench.trained.thresholds import choose_on
from mcpbench.verdict.decide import decide
from mcpbench.verdict.from_folds import model_evidence

MODELS = {"a": 0.4, "b": 0.4, "c": 0.5, "d": 0.8, "e": 1.5}  # the noise in each one's log odds
READERS = {
    "pandas": "import sys, pandas; pandas.read_parquet(sys.argv[1])",
    "a bare stream": "import sys, pyarrow.parquet as pq\n"
    "for batch in pq.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches(use_threads=False): pass",
}
# The title, the metric, the mean log odds, each model's noise, and the rows in a group.
CASES = [
    ("Error", "error", -1, 0.5, 1),
    ("Error, about 10 disagreements", "error", -1, 0.03, 1),
    ("Error, groups of 20", "error", -1, 0.5, 20),
    ("Log loss", "log_loss", -1, 0.5, 1),
    ("ROC AUC, a class of 1.5%", "roc_auc", -5.2, 0.5, 1),
    ("ROC AUC, groups of 20", "roc_auc", -1, 0.5, 20),
    ("Average precision, a class of 1.5%", "average_precision", -5.2, 0.5, 1),
    ("Precision in the top 10%", "precision_at(share=0.1)", -3, 0.5, 1),
]
# The title, the rows that choose thresholds, the rows that judge, each model's noise, and the shift of its log odds.
THRESHOLD_CASES = [
    ("Calibrated", 700, 1400, 0.5, 0),
    ("Nearly the same scores", 700, 1400, 0.1, 0),
    ("Not calibrated", 700, 1400, 0.5, 1.5),
    ("Judged on 100 times as many rows", 500, 50_000, 0.5, 1.5),
]
# The title, the metric, the median of the rows' expected targets, and how a target is drawn from its expectation.
QUANTITY_CASES = [
    ("Poisson deviance, about 30 events", "poisson_deviance", 0.01, lambda rng, mean: rng.poisson(mean)),
    ("Gamma deviance, log-normal amounts", "gamma_deviance", 1, lambda rng, mean: mean * heavy(rng, len(mean))),
    (
        "Tweedie deviance, 90% zeros",
        "tweedie_deviance(power=1.5)",
        0.07,
        lambda rng, mean: rng.poisson(mean) * heavy(rng, len(mean)),
    ),
    ("Pinball at 0.9, log-normal amounts", "pinball(quantile=0.9)", 1, lambda rng, mean: mean * heavy(rng, len(mean))),
]


def names_a_winner(rng: np.random.Generator, models: int, metric: str, mean: float, noise: float, size: int) -> tuple:
    """Whether one of these equal models is proven on 2,000 rows, and whether the first pair's interval misses 0."""
    rows, rules = 2000, Rules(built_in_metric(metric).higher_is_better)
    units = np.arange(rows) // size
    odds = rng.normal(mean, 1.5, rows)[units]
    actual, found = (rng.random(rows)[units] < expit(odds)).astype(int), {}
    for name in map(str, range(models)):
        p = expit(odds + rng.normal(0, noise, rows)[units])
        found[name] = PredictionArrays(actual, (p > 0.5).astype(int), np.column_stack([1 - p, p]), True)
    groups = units if size > 1 else None
    compared = SubsetScorer(Scoring(("0", "1"), "1"), metric, found, groups, False, pd.DataFrame(), np.arange(2), True)
    scores = model_scores([compared.score(np.arange(rows))], rules)
    _, low, high, _ = scores.interval("0", "1", rules.alpha)
    return decide(model_evidence(Race(scores, rules)), rules)["proven"], not low <= 0 <= high


def errors(draws: int = 1000) -> None:
    print("| Metric and rows | Two models | Five | Twenty | A pair's interval misses |")
    for title, *case in CASES:
        rng = np.random.default_rng(0)
        counts = {2: draws, 5: draws // 2, 20: draws // 10}
        rates = [np.mean([names_a_winner(rng, k, *case) for _ in range(n)], axis=0) for k, n in counts.items()]
        print(f"| {title} | {' | '.join(f'{rate[0]:.3f}' for rate in rates)} | {rates[0][1]:.3f} |", flush=True)


def is_proven(scoring: Scoring, metric: str, found: dict, regrets: dict | None = None) -> bool:
    """Whether one of these models is proven the best. Those with a wild prediction are clipped, as `compare` does."""
    facts, actual = built_in_metric(metric), next(iter(found.values())).actual
    rules, rows = Rules(facts.higher_is_better), np.arange(len(actual))

    def scored(models: dict):
        return SubsetScorer(scoring, metric, models, None, False, pd.DataFrame(), np.arange(2), True).score(rows)

    period = scored(found)
    wild = [] if scoring.classes else [name for name in found if has_outlier(period.deviations[name])]
    if clipped := {name: clipped_name(name) for name in wild}:
        least, most = facts.clipping_range(actual)
        ends = np.minimum(least, actual), np.maximum(most, actual)
        period = scored(found | {clipped[m]: PredictionArrays(actual, found[m].predicted.clip(*ends)) for m in wild})
    return decide(model_evidence(Race(model_scores([period], rules, clipped, regrets), rules)), rules)["proven"]


def with_thresholds(rng: np.random.Generator, metric: str, choose: int, judge: int, noises: tuple, shift: float):
    """Whether a model is proven at its chosen threshold: as `compare` judges, and if thresholds counted as given."""
    scoring = Scoring(("0", "1"), "1", {"1": {"0": 9}})
    odds = rng.normal(-2.5, 1.5, choose + judge)
    actual, found, regrets = (rng.random(len(odds)) < expit(odds)).astype(int), {}, {}
    for name, noise in zip("ab", noises, strict=True):
        p = expit(odds + shift + rng.normal(0, noise, len(odds)))
        scores = np.column_stack([1 - p, p])
        own = PredictionArrays(actual, actual, scores, True)
        value, regrets[name] = choose_on(built_in_metric(metric), scoring.class_info, own[:choose], None)
        found[name] = PredictionArrays(actual, Threshold(1, value)(scores))[choose:]
    return is_proven(scoring, metric, found, regrets), is_proven(scoring, metric, found)


def thresholds(draws: int = 1000) -> None:
    print("| Two equal models | cost | f1 | balanced_error |, and in brackets without allowing for the thresholds")
    cases = [(title, choose, judge, (noise, noise), shift) for title, choose, judge, noise, shift in THRESHOLD_CASES]
    for title, *case in [*cases, ("Power: one is noisier", 700, 1400, (0.5, 1.5), 0)]:
        rng, cells = np.random.default_rng(0), []
        count = draws if title == "Calibrated" else draws // 5 if title.startswith("Power") else draws // 2
        for metric in ("cost", "f1", "balanced_error"):
            rates = np.mean([with_thresholds(rng, metric, *case) for _ in range(count)], axis=0)
            cells.append(f"{rates[0]:.3f} ({rates[1]:.3f})")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def heavy(rng: np.random.Generator, rows: int) -> np.ndarray:
    """Log-normal factors whose mean is 1, and whose standard deviation is 3."""
    return rng.lognormal(-(1.5**2) / 2, 1.5, rows)


def quantities(draws: int = 1000) -> None:
    print("| Metric and target | Two models | Five |")
    for title, metric, scale, draw in QUANTITY_CASES:
        rng, proven = np.random.default_rng(0), {2: [], 5: []}
        for models in [2] * draws + [5] * (draws // 2):
            mean = scale * rng.lognormal(size=2000)
            actual = draw(rng, mean).astype(float)
            found = {str(i): PredictionArrays(actual, mean * rng.lognormal(0, 0.3, 2000)) for i in range(models)}
            proven[models].append(is_proven(Scoring(()), metric, found))
        print(f"| {title} | {np.mean(proven[2]):.3f} | {np.mean(proven[5]):.3f} |", flush=True)


def write_predictions(path: Path, rows: int) -> None:
    rng, schema = np.random.default_rng(0), pa.schema({"y": pa.int8(), **dict.fromkeys(MODELS, pa.float64())})
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, 1_000_000):
            odds = rng.normal(-1, 1.5, size := min(1_000_000, rows - start))
            chances = [expit(odds + rng.normal(0, noise, size)) for noise in MODELS.values()]
            writer.write_table(pa.table([(rng.random(size) < expit(odds)).astype(np.int8), *chances], schema=schema))


def cost(rows: int = 100_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count, metrics in (
            (10_000, ["roc_auc"]),
            (2_000_000, ["roc_auc"]),
            (rows, ["roc_auc", "error", "log_loss"]),
        ):
            write_predictions(path := Path(folder, "scored.parquet"), count)
            for metric in metrics:
                out = Path(folder, f"{count}-{metric}")
                flags = ["--target", "y", "--predictions", ",".join(MODELS), "--metric", metric, "--out", out]
                ours = measure("-m", "mcpbench", "compare", path, *flags)
                print(f"{count:,} rows, {metric}: {ours}")
                for name, code in READERS.items():
                    read = measure("-c", code, path).cpu_seconds
                    print(
                        f"  {ours.cpu_seconds / read:.1f}x reading with {name}, which takes {read:.1f} CPU s",
                        flush=True,
                    )
                if count == 2_000_000:
                    table, means = pd.read_parquet(path), json.loads((out / "summary.json").read_text())["means"]
                    off = max(abs(means[name] - roc_auc_score(table["y"], table[name])) for name in MODELS)
                    print(f"  The streamed ROC AUC is within {off:.1e} of scikit-learn's.")


if __name__ == "__main__":
    {"errors": errors, "thresholds": thresholds, "quantities": quantities, "cost": cost}[sys.argv[1]](
        *(int(float(size)) for size in sys.argv[2:])
    )
