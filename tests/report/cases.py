"""Simulated scores, concluded by the real statistics, in the shapes that a run and `analyze` hand to the report."""

import json
from html.parser import HTMLParser

import numpy as np
import pandas as pd

from mcpbench.report.sentences import plain
from mcpbench.report.verdict.compose import compose
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import summary_of

DATA = {"path": "t.parquet", "target": "churned", "task": "classification", "task_inferred": False, "rows": 90_000}
DATA |= {"features": 14, "classes": {"no": 63_000, "yes": 27_000}, "positive": "yes"}
DATA |= {"group": None, "time": None, "cutoff": None}


def scores(means, shape=(20,), noise=0.004, train_rows=1000, seconds=None):
    """Scores with exactly these means. `noise` may be given for each algorithm; those without any move together."""
    rng = np.random.default_rng(0)
    scale = np.array([noise[name] if isinstance(noise, dict) else noise for name in means])
    own = rng.normal(size=(len(means), *shape)) * scale.reshape(-1, *[1] * len(shape))
    values = own + rng.normal(size=shape) * 0.005
    values = np.array([row - row.mean() + mean for row, mean in zip(values, means.values(), strict=True)])
    seconds = seconds or {name: 0.02 * 1.3**index for index, name in enumerate(means)}
    return Scores(tuple(means), values, train_rows, seconds)


def analysis(means, *, metric="error", higher=False, margin=None, comparison="pairwise", **options):
    made = scores(means, **options)
    return _stored(
        summary_of(Scores(made.names, made.values), Rules(higher, margin=margin, comparison=comparison), metric)
    )


def run(
    means, *, metric="error", higher=False, margin=None, comparison="pairwise", baseline=0.3, sizes=None, **options
):
    """`sizes` maps other training sizes to their (disjoint sets, means)."""
    data = DATA | {"rows": options.pop("rows", DATA["rows"])}
    extra = {key: options.pop(key) for key in ("twins", "champion", "warnings", "final_failed") if key in options}
    failed = options.pop("failed", {})
    made = scores(means, **options)
    curve = [
        scores(other, **(options | {"shape": (sets, made.values.shape[-1]), "train_rows": rows}))
        for rows, (sets, other) in (sizes or {}).items()
    ]
    flat = np.full(made.values.shape[1:], baseline)
    extra |= {"failed": [name for name in failed if name not in means], "table_rows": data["rows"]}
    rules = Rules(higher, margin=margin, comparison=comparison)
    summary = _stored(summary_of(made, rules, metric, baseline=flat, curve=curve, test_rows=1000, **extra))
    summary["failed"] = failed
    summary["design"] |= {"train_rows": 1000, "test_rows": 1000, "max_pooled_rows": 1_000_000}
    times = {name: {"fit": 0.8 * time, "predict": 0.2 * time} for name, time in made.seconds.items()}
    summary["details"] |= {"title": "customers", "data": data, "times": times}
    return summary


def verdict_lines(summary):
    """All of the verdict as plain sentences, the headline first."""
    text = compose(summary)
    return [plain(line) for line in (*text.first_screen, *text.next_steps, *text.notes)]


def _stored(summary):
    return json.loads(json.dumps(summary, allow_nan=False))


def score_table(made, metric="error"):
    rows = [
        (made.names[cell[0]], str(cell[1] + 1), str(cell[-1] + 1), metric, value)
        for cell, value in np.ndenumerate(made.values)
    ]
    return pd.DataFrame(rows, columns=["algorithm", "train", "test", "metric", "value"])


def add_features(summary, features, test="association", kept=()):
    """Give every algorithm a feature test in which the first half of the features is selected."""
    rows, tests, half = [], {}, len(features) / 2
    z = {
        feature: 3 * 30 ** (1 - i / half) + 0.5 if i < half else 4 - 2 * i / half for i, feature in enumerate(features)
    }
    for name in summary["blocks"]["means"]:
        for i, feature in enumerate(features):
            p = 0.01 if i < half else 0.6
            share = max(0.0, 1 - i / half) if name in kept else np.nan
            rows.append((name, feature, z[feature], z[feature] / 300, p, p, i < half, i < half, share))
        tests[name] = {"test": test, "permutations": 99, "rows": 20_000, "critical": 2.9, "z": z}
        tests[name] |= {"score_name": "chi-square", "effect_name": "Cramér's V"}
        tests[name] |= {"hypothesis": "The feature is independent of the target."}
        tests[name] |= {"null_max": {"edges": [0.5, 1, 1.5, 2, 2.5, 3, 3.5], "counts": [5, 24, 38, 21, 8, 3]}}
    summary["details"]["feature_tests"] = tests
    columns = ["algorithm", "feature", "score", "effect_size", "p_raw", "p", "at_floor", "selected", "kept_fraction"]
    return pd.DataFrame(rows, columns=columns)


def everything(names, features, title="customers"):
    """A crossed run with every optional part. Names alternate between a plain form and its selected twin."""
    means = {name: 0.15 + 0.1 * index / len(names) for index, name in enumerate(names)}
    larger = {name: mean - 0.01 for name, mean in means.items()} | {names[1]: 0.11}
    sizes = {250: (10, {name: mean + 0.03 for name, mean in means.items()}), 2000: (5, larger)}
    sizes[10_000] = (1, {name: mean - 0.005 for name, mean in larger.items() if name != names[-1]})
    twins = dict(zip(names[1::2], names[::2], strict=True))
    failed = {f"{names[0]}2": f"ValueError: {features[0]}"}
    summary = run(means, shape=(10, 6), margin=0.005, sizes=sizes, twins=twins, champion=names[0], failed=failed)
    details = summary["details"]
    summary["reserved"] = {"algorithm": names[1], "rows": 9000, "train_rows": 10_000, "value": 0.1071, "reason": None}
    summary["warnings"].append({"code": "id_like_column", "message": f"{features[1]} is nearly unique. Exclude it."})
    details["data"] |= {"group": features[0], "time": features[1], "cutoff": "2024-10-01", "target": features[2]}
    details |= {"title": title, "plan": ["Ten blocks reach 80% power."], "seed": 7, "command": f"mcpbench run {title}"}
    details |= {"config": {"algorithms": {name: {} for name in names}}, "versions": {"numpy": "2.0"}}
    details["metrics"] = {"error": means, "roc_auc": {name: 1 - mean for name, mean in means.items()}}
    details["gaps"] = [{"algorithm": names[-1], "train_rows": 10_000, "cause": "timed out"}]
    now = {"run": "b", "finished": "2025-01-02T03:04:05", "metric": "error", "means": means, "best": summary["best"]}
    now |= {"recommended": names[1], "features": {names[0]: features[:2]}, "from_final": False}
    before = {"run": "a", "finished": "2025-01-01T03:04:05", "means": larger, "features": {names[0]: features[1:3]}}
    details["history"] = [now | before | {"recommended": names[0]}, now]
    parts = [
        {"algorithm": n, "metric": "error", "loss": m, "bias": m - 0.02, "variance": 0.02} for n, m in means.items()
    ]
    tables = {"scores": score_table(scores(means, (10, 6))), "bias_variance": pd.DataFrame(parts)}
    return summary, tables | {"features": add_features(summary, features, kept=twins)}


class Page(HTMLParser):
    """What a reader sees of some HTML: its tags, and its text in all and by section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.runs, self._sections, self._section = [], [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "section":
            self._section = self._sections.setdefault(dict(attrs)["id"], [])
        if tag in ("td", "th", "li", "p", "text", "br") and self._section is not None:
            self._section.append(" ")

    def handle_data(self, data):
        if self.tags and self.tags[-1][0] != "style":
            self.runs.append((self.tags[-1][0], data))
            if self._section is not None:
                self._section.append(data)

    @property
    def sections(self):
        return {name: " ".join("".join(runs).split()) for name, runs in self._sections.items()}

    @property
    def text(self):
        return " ".join(self.sections.values())
