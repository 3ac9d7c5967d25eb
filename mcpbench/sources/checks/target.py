"""Whether a column can be the target. The driver's sample and the full count are judged by the same rules."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TypeVar

from mcpbench import limits
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError, listing
from mcpbench.labels import ID_NAME, alike, label_key
from mcpbench.sources.parquet import Kind
from mcpbench.task import Task

Total = TypeVar("Total", int, float)
MOST_NUMERIC_CLASSES = 20
ID_SHARE = 0.9  # of rows with a label of their own


def stated_task(data: DataConfig) -> Task | None:
    """Return the task if the config settles it."""
    if data.task is not None:
        return data.task
    return Task.CLASSIFICATION if data.target in (*data.categorical, *data.ordinal) else None


def check_kind(data: DataConfig, kind: Kind) -> None:
    """Refuse a target whose kind cannot be predicted."""
    name = data.target
    if kind == "empty":
        raise InputError(f"The target {name!r} has no values.")
    if kind in ("nested", "time"):
        what = "lists or records" if kind == "nested" else "dates or times"
        raise InputError(f"The target {name!r} holds {what}; it must hold labels or numbers.")
    if kind in ("text", "binary") and data.task == Task.REGRESSION:
        raise InputError(f"The target {name!r} holds text, but data.task is regression, which needs numbers.")


def settle_task(data: DataConfig, kind: Kind, labels: Mapping[str, int], *, consecutive: bool, complete: bool) -> Task:
    """Choose classification or regression, and refuse a target that suits neither.

    `labels` counts the rows seen by their label, and may stop growing once it is past the limit on classes.
    """
    if len(labels) <= limits.CLASSES:  # past the limit, the labels are not all known
        labels = by_class(labels, classes_of(labels, data))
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
    task = stated_task(data) or (Task.REGRESSION if numeric and many else Task.CLASSIFICATION)
    if not task.has_classes:
        return task
    decided = complete or distinct > limits.CLASSES
    advice = "Choose another column" + (", or set data.task to regression" if numeric else "")
    if decided and many and distinct >= ID_SHARE * sum(labels.values()):
        raise InputError(f"The target {name!r} looks like an id: nearly every row has a value of its own. {advice}.")
    if distinct > limits.CLASSES:
        raise InputError(f"The target {name!r} has more classes than the limit of {limits.CLASSES:,}. {advice}.")
    return task


def classes_of(labels: Mapping[str, int], data: DataConfig) -> dict[str, str]:
    """Map each label to its class, which is named by its commonest spelling, trimmed. `labels` counts their rows."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    keys = {label: label_key(label, merge=data.labels == "merge") for label in labels}
    for label, rows in labels.items():
        spellings[keys[label]][label.strip()] += rows
    names = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    return {label: names[key] for label, key in keys.items()}


def by_class(totals: Mapping[str, Total], classes: Mapping[str, str]) -> dict[str, Total]:
    """Add up the rows or weights of the labels of each class. `classes` is from `classes_of`."""
    sums: dict[str, Total] = {}
    for label, total in totals.items():
        name = classes.get(label, label)
        sums[name] = sums.get(name, 0) + total
    return sums


def check_spellings(data: DataConfig, labels: Mapping[str, int]) -> None:
    """Refuse classes that differ only by case or a full stop, until `data.labels` says what is meant.

    `Yes` and `yes` are usually one class, but `hid` and `hId` can be two vowels, so neither reading is safe.
    """
    if data.labels is None and (sets := alike(sorted(set(classes_of(labels, data).values())))):
        raise InputError(
            f"The target {data.target!r} has labels that differ only by case or a full stop: "
            f"{'; '.join(map(listing, sets[:5]))}. Give --labels merge if they mean the same, or --labels exact if "
            "they are different classes. In a config, set data.labels."
        )
