"""The two kinds of prediction problem."""

from enum import StrEnum


class Task(StrEnum):
    """What is predicted. The values are those of `data.task` in a config."""

    CLASSIFICATION = "classification"
    REGRESSION = "regression"
