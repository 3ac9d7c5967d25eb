"""Every config key, as the model lists them, and for each a value that should change a result."""

import typing
from typing import Any, NamedTuple

from mcpbench.config.model import Config, ConfigSection


def _keys_of(model, prefix):
    """Yield the dotted name of every key that holds a value. An algorithm's keys are those of the one named `a`."""
    for name, field in model.model_fields.items():
        if (section := _section_in(field.annotation)) is None:
            yield prefix + name
        else:
            yield from _keys_of(section, f"{prefix}{name}.{'a.' if name == 'algorithms' else ''}")


def _section_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, ConfigSection):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


ALL_KEYS = list(_keys_of(Config, ""))


def nested(flat):
    """Turn dotted keys into a config."""
    config = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        inner = config
        for section in sections:
            if not isinstance(inner.get(section), dict):  # a switch gives way to its section's keys
                inner[section] = {}
            inner = inner[section]
        inner[name] = value
    return config


class Example(NamedTuple):
    value: Any
    needs: tuple[tuple[str, Any], ...] = ()  # the other settings without which it is refused or has nothing to act on


_CSV, _TIME, _CURVES = ("data.path", "table.csv"), ("data.time", "day"), ("design.curves", True)
_CROSSED = (("design.kind", "crossed"), ("design.blocks", None), ("design.train_blocks", 3), ("design.test_blocks", 3))
_FEATURE_TESTS = ("feature_tests.permutations", 99)
EXAMPLES = {
    "data.path": Example("half.parquet"),
    "data.target": Example("colour"),
    "data.task": Example("regression", (("data.target", "count"),)),
    "data.positive": Example("no", (("metric", "f1"),)),
    "data.labels": Example("merge", (("data.target", "spelt"), ("data.labels", "exact"))),
    "data.query": Example(
        "select * from t where day > 300", (("data.path", "t.db"), ("data.query", "select * from t"))
    ),
    "data.where": Example("day > 300"),
    "data.test": Example("day > 300", (("final.folds", None),)),
    "data.include": Example(["weak", "noise"]),
    "data.exclude": Example(["strong"]),
    "data.categorical": Example(["band"]),
    "data.ordinal": Example({"band": [*range(0, 20, 2), *range(1, 20, 2)]}),
    "data.csv.delimiter": Example("|", (_CSV,)),
    "data.csv.decimal": Example(",", (_CSV,)),
    "data.csv.encoding": Example("utf-16", (_CSV,)),
    "data.csv.columns": Example(["y", "x"], (_CSV,)),
    "data.split": Example("order"),
    "data.known": Example(["answer"], (("data.path", "leaky.parquet"),)),
    "data.group": Example("customer"),
    "data.time": Example("day"),
    "data.id": Example(["strong"]),
    "data.weight": Example("count"),
    "data.exposure": Example("count", (("data.target", "band"), ("data.task", "regression"))),
    "data.segments": Example(["colour"]),
    "design.kind": Example("crossed", (("design.blocks", None),)),
    "design.blocks": Example(4),
    "design.train_blocks": Example(2, _CROSSED),
    "design.test_blocks": Example(2, _CROSSED),
    "design.train_rows": Example(70),
    "design.test_rows": Example(70),
    "design.stratify": Example(False),
    "design.power": Example(0.95, (("final", False), ("algorithms.b.include", ("strong",)))),
    "design.curves": Example(True),
    "design.max_pooled_rows": Example(200),
    "algorithms.a.estimator": Example("sklearn.naive_bayes.GaussianNB"),
    "algorithms.a.params": Example({"C": 0.001}),
    "algorithms.a.preprocess": Example("none"),
    "algorithms.a.select": Example(True, (_FEATURE_TESTS,)),
    "algorithms.a.timeout": Example(1e-9),
    "algorithms.a.grid": Example({"C": [0.001, 1]}),
    "algorithms.a.include": Example(["weak"]),
    "algorithms.a.exclude": Example(["strong"]),
    "algorithms.a.tune": Example({"C": [0.0001, 0.001]}),
    "algorithms.a.trials": Example(2),
    "algorithms.a.threads": Example(2),
    "algorithms.a.resources": Example({"GPU": 1}),
    "blend": Example(True),
    "budget": Example("1 hour", (("algorithms.a.trials", 1), ("algorithms.b.tune", False))),
    "budget_plan": Example({"seconds": 60, "skipped": ["the learning curve"]}, (_CURVES,)),
    "metric": Example("balanced_error"),
    "costs": Example({"yes": {"no": 5}}),
    "threshold": Example(0.2),
    "comparison": Example("tukey", (("algorithms.c.estimator", "sklearn.naive_bayes.GaussianNB"),)),
    "margin": Example(0.9),
    "alpha": Example(0.2),
    "feature_tests.permutations": Example(199, (_FEATURE_TESTS,)),
    "feature_tests.test": Example("reliance", (_FEATURE_TESTS,)),
    "gate.champion": Example("b"),
    "gate.challenger": Example("a", (("gate.champion", "b"),)),
    "gate.require": Example("no-worse", (("gate.champion", "b"), ("gate.challenger", "a"), ("margin", 0.01))),
    "gate.runs": Example(30, (("gate.champion", "b"),)),
    "seed": Example(1),
    "final.train_rows": Example(200),
    "final.folds": Example(3),
    "final.race": Example(
        False, (_CURVES, ("design.blocks", 10), ("design.train_rows", 50), ("design.test_rows", 50), ("final.folds", 8))
    ),
    "final.periods": Example(3, (_TIME, ("final.folds", None), ("final.periods", 2))),
    "final.window": Example(100, (_TIME,)),
    "final.gap": Example(100, (_TIME,)),
    "minimal_features": Example(True, (("margin", 0.05), ("final.folds", 3))),
}
