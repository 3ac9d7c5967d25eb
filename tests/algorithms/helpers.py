import numpy as np
import pandas as pd

from mcpbench.algorithms.checks import check_on_table
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.roster import for_target, roster
from mcpbench.config.load import parse
from mcpbench.partition.store.load import Rows
from mcpbench.portable.text import as_text
from mcpbench.sources.schema import Schema


def algorithm(entry, task="classification", name="it"):
    settings = {"data": {"path": "t", "target": "y"}, "feature_tests": {"permutations": 99}}
    return roster(parse(settings | {"algorithms": {name: entry, "other": "linear"}}), task)[0]


def for_classes(recipe, y, positive=None):
    """The algorithm as a run has it once the target is known."""
    labels = np.unique(y).tolist() if recipe.task == "classification" else []
    label_type = {bool: "boolean", int: "integer", str: "text"}.get(type(labels[0]), "text") if labels else "number"
    schema = Schema(recipe.task, False, "y", {}, tuple(map(as_text, labels)), label_type, {}, ())
    return for_target([recipe], schema, as_text(positive))[0]


def block(seed, colours):
    """The colour decides y. The frame is as a run gives it: each block has categories of its own."""
    rng = np.random.default_rng(seed)
    colour = rng.choice(np.array([*colours, None], object), 300)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
            "colour": pd.Categorical(colour),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], 300), categories=["S", "M", "L"], ordered=True),
            "empty": np.nan,
            "constant": 1.0,
        }
    )
    return X, np.where(colour == "red", "yes", "no").astype(object)


def trained(entry, X, y, task="classification", groups=None, weights=None, positive=None, times=None):
    """The model that a run would make of these rows, after the checks that it would make first."""
    recipe = for_classes(algorithm(entry, task), y, positive)
    roles = {
        name: "numeric" if dtype != "category" else "ordinal" if dtype.ordered else "nominal"
        for name, dtype in X.dtypes.items()
    }
    kinds = {name: "float" if role == "numeric" else "text" for name, role in roles.items()}
    check_on_table(recipe, roles, kinds, groups is not None)
    carried = {"position": np.arange(len(y))} | ({} if groups is None else {"group": groups})
    carried |= {} if weights is None else {"weight": weights}
    carried |= {} if times is None else {"time": times}
    return train(recipe, Rows(X.copy(), np.array(y), carried), seed=0, index=0).model
