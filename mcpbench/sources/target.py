"""Whether a column can be the target. The driver's sample and the full count are judged by the same rules."""

from collections.abc import Collection, Mapping
from typing import Literal

from mcpbench import limits
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, listing
from mcpbench.labels import ALIKE, ID_NAME, alike
from mcpbench.notices import Code, Notice
from mcpbench.sources.parquet import Kind

LearningTask = Literal["classification", "regression"]
MOST_NUMERIC_CLASSES = 20
ID_SHARE = 0.9  # of rows with a label of their own


def stated_task(data: DataConfig) -> LearningTask | None:
    """Return the task if the config settles it."""
    return data.task or ("classification" if data.target in (*data.categorical, *data.ordinal) else None)


def check_kind(data: DataConfig, kind: Kind) -> None:
    """Refuse a target whose kind cannot be predicted."""
    name = data.target
    if kind == "empty":
        raise InputError(f"The target {name!r} has no values.")
    if kind in ("nested", "time"):
        what = "lists or records" if kind == "nested" else "dates or times"
        raise InputError(f"The target {name!r} holds {what}; it must hold labels or numbers.")
    if kind in ("text", "binary") and data.task == "regression":
        raise InputError(f"The target {name!r} holds text, but data.task is regression, which needs numbers.")


def settle_task(
    data: DataConfig, kind: Kind, labels: Mapping[str, int], *, consecutive: bool, complete: bool
) -> LearningTask:
    """Choose classification or regression, and refuse a target that suits neither.

    `labels` counts the rows seen by their label, and may stop growing once it is past the limit on classes.
    """
    name, distinct = data.target, len(labels)
    many = distinct > MOST_NUMERIC_CLASSES
    numeric = kind in ("integer", "float")
    if complete and not labels:
        raise InputError(f"The target {name!r} has no values.")
    if complete and distinct == 1:
        raise InputError(f"The target {name!r} has only one value, {listing(labels)}, so there is nothing to predict.")
    if numeric and many and consecutive and stated_task(data) is None:
        raise InputError(
            f"The target {name!r} looks like an id: it holds consecutive whole numbers, each once. "
            "Choose another column, or set data.task to regression if it is a quantity."
        )
    if numeric and many and ID_NAME.search(name) and stated_task(data) is None:
        raise InputError(
            f"The target {name!r} looks like an id, by its name and its many values. Choose another column, or set "
            "data.task: to classification if the numbers stand for classes, or to regression if they are a quantity."
        )
    task = stated_task(data) or ("regression" if numeric and many else "classification")
    if task == "regression":
        return task
    decided = complete or distinct > limits.CLASSES
    advice = "Choose another column" + (", or set data.task to regression" if numeric else "")
    if decided and many and distinct >= ID_SHARE * sum(labels.values()):
        raise InputError(f"The target {name!r} looks like an id: nearly every row has a value of its own. {advice}.")
    if distinct > limits.CLASSES:
        raise InputError(f"The target {name!r} has more classes than the limit of {limits.CLASSES:,}. {advice}.")
    return task


def similar_labels(name: str, labels: Collection[str]) -> list[Notice]:
    """Warn of classes that are spelt nearly alike."""
    sets = [listing(found) for found in alike(labels)]
    if not sets:
        return []
    message = (
        f"The target {name!r} has labels that {ALIKE}: {'; '.join(sets[:5])}. "
        "They are scored as different classes. If they mean the same, spell them alike in the data."
    )
    return [Notice(Code.SIMILAR_LABELS, message)]
