"""The two kinds of prediction problem, and what differs between them."""

from enum import StrEnum


class Task(StrEnum):
    """What is predicted. The values are those of `data.task` in a config, so `Task(text)` converts a stored one."""

    CLASSIFICATION = "classification"
    REGRESSION = "regression"

    def __repr__(self) -> str:
        """Return the plain string's repr, so that a message or a digest is the same for either."""
        return repr(self.value)

    @property
    def has_classes(self) -> bool:
        """Whether the target is a class label, as opposed to a number."""
        return self is Task.CLASSIFICATION

    @property
    def default_metric(self) -> str:
        """The name of the metric that decides when the config names no metric and gives no costs."""
        return "error" if self.has_classes else "rmse"
